"""Time observer beside the tools that a user would pick for the same work."""
