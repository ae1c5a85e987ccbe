"""What the inspector shows, as plain data. It acts for the store's owner, and looking changes nothing."""
