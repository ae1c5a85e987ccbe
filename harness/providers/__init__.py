"""Talking to model servers: the wire formats, and the HTTP that they share."""
