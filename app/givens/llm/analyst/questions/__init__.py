"""The `questions` style: the model answers one closed question at a time."""
