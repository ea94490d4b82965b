"""The `json` style: the model fills in a form."""
