"""The history's tables as they are now. Only the migrations create or alter them.

What a row holds is JSON, so a new column of the record needs no migration and any character can be stored.
"""

from sqlalchemy import BigInteger, Column, LargeBinary, MetaData, Table, Text

# Every revision in migrations/versions, oldest first.
REVISIONS = ("1", "2")

METADATA = MetaData()

VERSION = Table("oversight_version", METADATA, Column("version_num", Text))

RECORDS = Table(
    "oversight_records",
    METADATA,
    Column("entry", BigInteger, primary_key=True),
    # The number of the import that brought the row.
    Column("sync", BigInteger, nullable=False),
    # Revision 1 kept versions of whole records: the entry of the previous one, and what had changed at the source.
    Column("replaces", BigInteger),
    Column("changed", Text),
    Column("body", Text, nullable=False),
)

ACTIONS = Table(
    "oversight_actions",
    METADATA,
    Column("entry", BigInteger, primary_key=True),
    Column("sync", BigInteger, nullable=False),
    Column("body", Text, nullable=False),
)

ENTRIES = Table(
    "oversight_entries",
    METADATA,
    Column("entry", BigInteger, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("written_at", Text, nullable=False),
    Column("body", Text, nullable=False),
)

# The only table that is overwritten. It is no evidence: without it, the next read is a full one.
BOOKMARKS = Table(
    "oversight_bookmarks",
    METADATA,
    Column("stream", Text, primary_key=True),
    Column("valid_for", Text, nullable=False),
    Column("compared_at", Text, nullable=False),
    Column("mark", LargeBinary, nullable=False),
)

# Revision 1 had a table for each kind of entry.
JOURNALS_OF_REVISION_1 = {"import": "oversight_syncs", "review": "oversight_reviews", "alert": "oversight_alerts"}
