"""The Claude Code plugin: its files, how they are installed, and the hook that they start."""
