"""Merge sightings into events, and attribute them to sessions."""
