"""The configuration file, as typed models."""
