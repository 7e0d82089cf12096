"""The one model of Claude Code's settings: what they say, and what the client does with it."""
