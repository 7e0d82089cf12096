"""The ways to open a sandbox, and which of them are safe, whichever agent's it is."""
