"""Try the sandbox from inside, and confirm the result from outside."""
