"""Remove from a result all that identifies its patient."""
