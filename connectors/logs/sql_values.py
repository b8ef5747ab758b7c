"""Values that a database's driver would refuse, or hand over in a form that reads as something else."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection

from oversight_health.connectors.databases.opening import MYSQL

Conversion = Callable[[Any], object]

# By the type codes of MySQL's protocol: TIMESTAMP, TIME and BIT.
_FROM_MYSQL: dict[int, Conversion] = {
    7: lambda value: value.replace(tzinfo=UTC) if isinstance(value, datetime) else value,
    11: str,
    16: lambda value: int.from_bytes(value) if isinstance(value, bytes) else value,
}


def prepare(connection: Connection) -> None:
    """Call before reading rows. It changes only this connection."""
    if connection.dialect.name in MYSQL:
        # A TIMESTAMP is a moment, but arrives in the connection's zone with no offset.
        connection.exec_driver_sql("SET time_zone = '+00:00'")
    elif connection.dialect.name == "postgresql":
        _read_infinity_as_empty(connection.connection.driver_connection)


def converted(values: Sequence[Any], dialect: str, type_code: Any) -> Sequence[Any]:
    """One column's values."""
    convert = _FROM_MYSQL.get(type_code) if dialect in MYSQL else None
    return [None if value is None else convert(value) for value in values] if convert else values


def _read_infinity_as_empty(connection: Any) -> None:
    """PostgreSQL's word for "never" has no Python value."""
    from psycopg import adapters
    from psycopg.abc import AdaptContext, Buffer
    from psycopg.adapt import Loader
    from psycopg.pq import Format

    class Finite(Loader):
        def __init__(self, oid: int, context: AdaptContext | None = None) -> None:
            super().__init__(oid, context)
            usual: Any = adapters.get_loader(oid, Format.TEXT)
            self._usual = usual(oid, context)

        def load(self, data: Buffer) -> Any:
            return None if bytes(data).endswith(b"infinity") else self._usual.load(data)

    for name in ("date", "timestamp", "timestamptz", "interval"):
        connection.adapters.register_loader(name, Finite)
