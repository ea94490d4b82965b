"""Show a run's figures: in the terminal, as JSON, as one HTML page, and as a plot."""
