"""Send denials on as they reach the store."""
