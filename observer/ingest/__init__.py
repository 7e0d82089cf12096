"""Bring the store up to date, and take the snapshot that answers a question."""
