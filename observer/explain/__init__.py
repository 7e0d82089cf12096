"""`observer explain`: which rule decides, and what was seen."""
