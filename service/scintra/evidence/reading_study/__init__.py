"""Make a blinded reading study, and score its answers."""
