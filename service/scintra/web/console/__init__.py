"""The web console, with the health checks and metrics."""
