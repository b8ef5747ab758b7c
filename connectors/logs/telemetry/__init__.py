"""The OpenTelemetry files of coding agents."""
