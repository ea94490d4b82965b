"""`givens replay`: what the proxy would have done with recorded conversations, and what that would have cost."""
