"""Linux audit records, from audit.log and from the journal."""
