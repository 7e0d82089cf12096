"""Bundles: what a machine tells its team, and how many of them are read as one."""
