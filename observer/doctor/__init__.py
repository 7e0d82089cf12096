"""`observer doctor`: what the settings really do."""
