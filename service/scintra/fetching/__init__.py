"""Find studies on a peer, and pull them through a rule."""
