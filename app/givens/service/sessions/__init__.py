"""Finding, writing and editing sessions."""
