"""The node's health: checks, monitoring and metrics."""
