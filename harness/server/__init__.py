"""The HTTP door: the app, its guards, its routes, and running it."""
