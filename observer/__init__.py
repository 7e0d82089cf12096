"""See what a coding agent's sandbox blocks."""

__version__ = "0.3.0"
