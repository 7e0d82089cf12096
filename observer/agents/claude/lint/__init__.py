"""What is wrong with Claude Code's settings, by subject."""
