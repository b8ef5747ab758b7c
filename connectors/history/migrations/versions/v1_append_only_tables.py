"""Create the tables, and the triggers that keep them append-only.

A batch alter on SQLite drops a table's triggers, so a later migration that uses one must create them again.
"""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, Text, text

revision = "1"
down_revision = None

_JOURNALS = ("oversight_syncs", "oversight_reviews", "oversight_alerts")
_REFUSAL = "'The history is append-only.'"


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
    guard = _guard_sqlite if op.get_bind().dialect.name == "sqlite" else _guard_postgresql
    for name in (*_JOURNALS, "oversight_records"):
        guard(name)


def _guard_sqlite(table: str) -> None:
    refuse = f"BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
    op.execute(f"CREATE TRIGGER {table}_no_update BEFORE UPDATE ON {table} {refuse}")
    op.execute(f"CREATE TRIGGER {table}_no_delete BEFORE DELETE ON {table} {refuse}")
    # INSERT OR REPLACE deletes a row without firing the delete trigger.
    op.execute(
        f"CREATE TRIGGER {table}_no_replace BEFORE INSERT ON {table} "
        f"WHEN NEW.entry <= (SELECT max(entry) FROM {table}) {refuse}"
    )


def _guard_postgresql(table: str) -> None:
    op.execute(
        "CREATE OR REPLACE FUNCTION oversight_append_only() RETURNS trigger LANGUAGE plpgsql "
        f"AS $$ BEGIN RAISE EXCEPTION {_REFUSAL}; END $$"
    )
    op.execute(
        f"CREATE TRIGGER {table}_append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON {table} "
        "FOR EACH STATEMENT EXECUTE FUNCTION oversight_append_only()"
    )
