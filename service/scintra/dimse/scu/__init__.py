"""The services that the node uses when it calls a peer."""
