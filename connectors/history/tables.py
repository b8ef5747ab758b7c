"""The history's tables as they are now. Only the migrations create or alter them.

What a row holds is JSON, so a new column of the record needs no migration and any character can be stored.
"""

from sqlalchemy import BigInteger, Column, MetaData, Table, Text

# Every revision in migrations/versions, oldest first.
REVISIONS = ("1",)

METADATA = MetaData()

VERSION = Table("oversight_version", METADATA, Column("version_num", Text))

RECORDS = Table(
    "oversight_records",
    METADATA,
    Column("entry", BigInteger, primary_key=True),
    # The entry in oversight_syncs that wrote it.
    Column("sync", BigInteger, nullable=False),
    # The entry with the record's previous version. A record's current version is the one that nothing replaces.
    Column("replaces", BigInteger),
    # Which of a decision's outcome, approver and time changed at its source. Null for any other version.
    Column("changed", Text),
    Column("body", Text, nullable=False),
)


def _journal(name: str) -> Table:
    return Table(
        name,
        METADATA,
        Column("entry", BigInteger, primary_key=True),
        Column("written_at", Text, nullable=False),
        Column("body", Text, nullable=False),
    )


SYNCS = _journal("oversight_syncs")
REVIEWS = _journal("oversight_reviews")
ALERTS = _journal("oversight_alerts")
