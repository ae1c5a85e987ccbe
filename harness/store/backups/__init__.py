"""A backup is a folder: `graph/`, the users' pinned files under `users/`, and last a manifest of both."""
