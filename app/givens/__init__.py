"""Givens: an LLM proxy that keeps what was stated apart from what was guessed."""
