"""Coverage-guided fuzzing of everything that parses outside input. Run `python -m fuzz TARGET`."""
