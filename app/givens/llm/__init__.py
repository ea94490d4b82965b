"""Calls to models: the relay, LiteLLM, the analyst and the local model."""
