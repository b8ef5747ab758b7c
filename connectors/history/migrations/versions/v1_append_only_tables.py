"""Create the append-only tables."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text, text

from oversight_health.connectors.history.migrations.guards import guard

revision = "1"
down_revision = None

_JOURNALS = ("oversight_syncs", "oversight_reviews", "oversight_alerts")


def upgrade() -> None:
    # Only a key declared INTEGER is SQLite's own row id, which needs no second index.
    key = BigInteger().with_variant(Integer, "sqlite")
    for name in _JOURNALS:
        op.create_table(
            name,
            Column("entry", key, primary_key=True, autoincrement=False),
            Column("written_at", Text, nullable=False),
            Column("body", Text, nullable=False),
        )
    op.create_table(
        "oversight_records",
        Column("entry", key, primary_key=True, autoincrement=False),
        Column("sync", BigInteger, nullable=False),
        Column("replaces", BigInteger),
        Column("changed", Text),
        Column("body", Text, nullable=False),
    )
    replacing = text("replaces IS NOT NULL")
    op.create_index(
        "oversight_records_replaces",
        "oversight_records",
        ["replaces"],
        unique=True,
        sqlite_where=replacing,
        postgresql_where=replacing,
    )
    for name in (*_JOURNALS, "oversight_records"):
        guard(name)
