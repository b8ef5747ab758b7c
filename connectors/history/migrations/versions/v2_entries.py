"""Keep every kind of entry in one table, and add the actions and bookmarks. Records stay as they are."""

from alembic import op
from sqlalchemy import BigInteger, Column, Integer, LargeBinary, Text

from oversight_health.connectors.history.migrations.guards import guard
from oversight_health.connectors.history.schema import JOURNALS_OF_REVISION_1

revision = "2"
down_revision = "1"


def upgrade() -> None:
    op.create_table(
        "oversight_entries",
        Column("entry", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
        Column("kind", Text, nullable=False),
        Column("written_at", Text, nullable=False),
        Column("body", Text, nullable=False),
    )
    for kind, journal in JOURNALS_OF_REVISION_1.items():
        op.execute(
            "INSERT INTO oversight_entries SELECT entry + (SELECT coalesce(max(entry), 0) FROM oversight_entries), "
            f"'{kind}', written_at, body FROM {journal}"
        )
        op.drop_table(journal)
    guard("oversight_entries")
    op.create_table(
        "oversight_actions",
        Column("entry", BigInteger().with_variant(Integer, "sqlite"), primary_key=True, autoincrement=False),
        Column("sync", BigInteger, nullable=False),
        Column("body", Text, nullable=False),
    )
    guard("oversight_actions")
    op.create_table(
        "oversight_bookmarks",
        Column("stream", Text, primary_key=True),
        Column("valid_for", Text, nullable=False),
        Column("compared_at", Text, nullable=False),
        Column("mark", LargeBinary, nullable=False),
    )
