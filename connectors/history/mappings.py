"""How each source was read at each sync, which tells a change of settings from a change at the source."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import orjson
from pydantic import BaseModel

from oversight_health.connectors.identity import digest
from oversight_health.connectors.reading import SourceAccount
from oversight_health.connectors.record import SCHEMA, TIME
from oversight_health.connectors.settings import Source

# Columns that a record can do without, so that one taken from the wrong field can be emptied again.
_OPTIONAL = (
    *("approver", "requester", "gate", "thread_id", "batch_id", "requested_at", "opened_at", "decided_at"),
    *("shown", "parameters", "parameters_digest", "policy_reason", "comment", "on_timeout", "executed"),
)


class SourceMapping(BaseModel):
    """Stored with each sync. It holds no location, and a query only as part of a digest."""

    columns: dict[str, str]
    """The `columns` setting."""
    aspects: dict[str, str]
    """For a decision's outcome, approver and time, a digest of everything that decides how it is read."""


@dataclass(frozen=True)
class Remapping:
    aspects: frozenset[str] = frozenset()
    columns: frozenset[str] = frozenset()
    """Optional columns whose `columns` setting was added, changed or removed."""


def mapping_of(source: Source, account: SourceAccount) -> SourceMapping:
    """`source` has the settings file's defaults filled in, since changing those changes how it is read too."""
    columns = {**account.columns, **source.columns}
    # A key that is no record column is a duration, or something else that times and outcomes are derived from.
    derived = {name: field for name, field in columns.items() if name not in SCHEMA}
    times = {name: field for name, field in columns.items() if SCHEMA.get(name) == TIME}
    rows = (source.sheet, source.table, source.query, source.events, source.static_gates)
    aspects = {
        "outcome": (rows, derived, columns.get("outcome"), source.outcomes),
        "approver": (rows, columns.get("approver"), source.encoding),
        "time": (rows, derived, times, source.timezone, source.date_order, source.duration_unit),
    }
    return SourceMapping(
        columns=source.columns,
        aspects={
            name: digest(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS).hex()) for name, parts in aspects.items()
        },
    )


def remappings(
    earlier: Iterable[Mapping[str, SourceMapping]], current: Mapping[str, SourceMapping]
) -> dict[str, Remapping]:
    """What differs for each source since it was last synced. A new name is compared with the sources it succeeds."""
    last: dict[str, SourceMapping] = {}
    latest: Mapping[str, SourceMapping] = {}
    for latest in earlier:
        last |= latest
    gone = [mapping for name, mapping in latest.items() if name not in current]
    found = {}
    for name, mapping in current.items():
        if candidates := [last[name]] if name in last else gone:
            aspects = (key for key, now in mapping.aspects.items() if all(now != c.aspects[key] for c in candidates))
            before = last.get(name, mapping).columns
            columns = (key for key in _OPTIONAL if before.get(key) != mapping.columns.get(key))
            found[name] = Remapping(frozenset(aspects), frozenset(columns))
    return found
