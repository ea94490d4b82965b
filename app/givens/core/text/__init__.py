"""Plain text: sentences, words and JSON."""
