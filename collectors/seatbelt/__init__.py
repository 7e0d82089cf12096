"""Seatbelt rows in the unified log of macOS."""
