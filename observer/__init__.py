"""See what a coding agent's sandbox blocks."""

__version__ = "0.2.0"
