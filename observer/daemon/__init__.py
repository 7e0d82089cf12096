"""The daemon, which keeps the store current."""
