"""Take in an object from any source, and keep it before success is answered."""
