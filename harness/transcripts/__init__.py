"""History from elsewhere: reading files, and checking their messages."""
