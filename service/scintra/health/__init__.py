"""The one account of the node's health, and its metrics."""
