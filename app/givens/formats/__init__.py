"""The wire formats. Each is a folder that translates to and from the core's messages, listed in `registry.py`."""
