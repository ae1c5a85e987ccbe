"""The turn, and all else that the doors offer: recall, assemble, call, follow lookups, record."""
