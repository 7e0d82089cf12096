"""Turn what this machine saw into a bundle."""
