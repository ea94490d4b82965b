"""The text that Givens writes: briefs, views and its own replies."""
