"""Write the header of a result, so that it is true of the new pixels."""
