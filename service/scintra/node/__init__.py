"""The running node: intake, workers and deliveries, wired to the store and the network."""
