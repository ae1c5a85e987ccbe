"""Plain functions of text, for English and Chinese alike."""
