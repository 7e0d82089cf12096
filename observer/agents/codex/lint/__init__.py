"""What `doctor` looks for in Codex's files."""
