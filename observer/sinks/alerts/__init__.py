"""Tell the user at once of what cannot wait for a report."""
