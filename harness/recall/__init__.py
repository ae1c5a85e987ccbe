"""Finding the old text that matters to a new message."""
