"""Pure logic, with no I/O: the ledger, its events, the decision and the brief."""
