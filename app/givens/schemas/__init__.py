"""What the REST interface takes and returns, by topic."""
