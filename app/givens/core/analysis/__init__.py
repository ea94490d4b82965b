"""What the analyst is shown, and the checks on what it proposes."""
