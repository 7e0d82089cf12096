"""Send OpenTelemetry log records to an OTLP/HTTP endpoint."""
