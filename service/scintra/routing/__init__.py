"""Decide what is done with each object: rules, plans, routing again and dry runs."""
