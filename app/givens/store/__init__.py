"""Tables and queries, for SQLite and Postgres alike."""
