"""The services that the node provides to peers that call it."""
