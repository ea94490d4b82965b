"""Givens beside LiteLLM's proxy, in front of the same instant upstream. Run it with `python -m benchmarks.gateway`."""
