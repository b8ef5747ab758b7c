"""The history: an append-only store of imports, reviews and sent alerts, in SQLite or PostgreSQL."""
