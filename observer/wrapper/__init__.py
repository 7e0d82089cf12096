"""`observer run`: start the client unchanged, and capture its proxy's verdicts."""
