"""One adapter for each wire format, around the same core."""
