"""Run the daemon as a user service. The two definitions here link to those at the top level."""
