"""Send stored objects to destinations, with a queue and retries for each."""
