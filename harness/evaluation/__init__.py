"""Measuring on a transcript: what the prompt holds of the evidence, and what the conversation costs."""
