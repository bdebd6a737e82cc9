"""Quality measures for denoisers and reduced scans. They work on arrays, not on files."""
