"""A window is an origin: an index into series that are stored once."""
