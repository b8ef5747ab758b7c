"""Google ADK's session database: `events` takes the calls and responses out of it, and `reader` pairs them."""
