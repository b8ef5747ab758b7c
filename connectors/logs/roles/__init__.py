"""Which field of a table plays which role."""
