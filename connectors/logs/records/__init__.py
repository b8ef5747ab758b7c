"""From a table whose fields have their roles to approval records."""
