"""What requests cost, in tokens and in money."""
