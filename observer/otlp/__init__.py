"""OpenTelemetry log records of what this machine saw, for `export` and for the daemon's sink."""
