"""A recipe and an object in; derived objects or a refusal out. No sockets, no database."""
