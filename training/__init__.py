"""Scripts that make what the package ships: the networks and the wavelet shape quadratics."""
