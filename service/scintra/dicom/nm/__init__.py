"""Decide whether a nuclear-medicine object holds raw counts, and read them."""
