"""A simulated camera sends phantoms through a real node to a simulated PACS."""
