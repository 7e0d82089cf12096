"""The coding agents. `observer run` loads this, so it imports nothing."""
