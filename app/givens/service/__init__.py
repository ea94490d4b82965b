"""One turn from start to end, edits to the ledger, and the ports that these need."""
