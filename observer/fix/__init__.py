"""Choose the remedies that the user asked for, and draft them as one change."""
