"""Alembic migrations. They run inside the transaction of the first write by a newer release."""
