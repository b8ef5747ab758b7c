"""Google ADK's session database: its confirmations as records, and its function calls as actions."""
