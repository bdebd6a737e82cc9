"""Apply a recipe to an object, to make derived objects or refuse it. No network or database."""
