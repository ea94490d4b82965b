"""The decision to pass, block or restart, and the gate on tool calls."""
