"""See what a coding agent's sandbox blocks."""

__version__ = "0.1.0"
