"""Plan, show, ask, write and undo: the only code that writes a user's settings."""
