"""Looking after a store: backups, the index and the doctor."""
