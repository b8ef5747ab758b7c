"""Run the migrations on the connection, and inside the transaction, that the caller holds."""

from alembic import context

from oversight_health.connectors.history.schema import VERSION

context.configure(connection=context.config.attributes["connection"], version_table=VERSION.name)
context.run_migrations()
