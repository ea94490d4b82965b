"""Givens inside a Python program, with no server."""
