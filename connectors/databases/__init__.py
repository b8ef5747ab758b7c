"""Opening a database without changing it, and telling which reader it needs."""
