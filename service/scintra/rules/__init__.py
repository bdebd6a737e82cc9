"""Which rules an object matches, and why the others don't."""
