"""The HTTP door: the app, its guards, and the routes that hand requests to the proxy."""
