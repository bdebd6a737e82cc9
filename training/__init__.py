"""Scripts that make the packaged models: the networks and the wavelet method's parameters."""
