"""Run a command under strace, and say what the sandbox refused."""
