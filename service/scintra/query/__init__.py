"""Find and select stored objects for a peer, as plain values."""
