"""The loop from real work to a strict allowlist."""
