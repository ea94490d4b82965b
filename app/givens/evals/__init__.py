"""Measure how much a model loses when a task arrives turn by turn, and how much of it the proxy wins back."""
