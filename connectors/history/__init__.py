"""The history: an append-only store of records, reviews and sent alerts, in SQLite or PostgreSQL."""
