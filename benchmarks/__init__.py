"""Run one with `python -m benchmarks.NAME`. Each prints a Markdown table."""
