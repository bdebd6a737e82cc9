"""Send stored objects to destinations, each with its own queue and retries."""
