"""Turn events into the report."""
