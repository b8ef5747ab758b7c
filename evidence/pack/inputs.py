"""All that a report is computed from, in the form in which a pack stores it."""

from collections.abc import Mapping
from datetime import UTC, date, datetime
from io import BytesIO
from typing import Annotated, Any

import polars as pl
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, NonNegativeInt

from oversight_health.analytics.advice.adviser import Summary
from oversight_health.analytics.assessment import Assessment, judge, measure
from oversight_health.analytics.policy import Policy
from oversight_health.connectors.action import ACTION_SCHEMA, complete_actions, no_actions
from oversight_health.connectors.reading import SourceAccount
from oversight_health.connectors.record import IS_INCOMPLETE, SCHEMA, TIME, complete
from oversight_health.connectors.roster import ROSTER_SCHEMA
from oversight_health.evidence.output import write_records
from oversight_health.evidence.pack.enclosed_actions import Tally, tallied_calls
from oversight_health.evidence.pack.follow_through import FollowThrough
from oversight_health.evidence.reviews.review_entries import Review
from oversight_health.evidence.spot_checks.check_entries import KeptChecks

_FEWEST_BYTES_A_COLUMN = 10


class _Stored(BaseModel):
    """A field added later needs a default, so that earlier packs still load."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, hide_input_in_errors=True)


class Term(_Stored):
    """A row of the roster."""

    approver: str | None
    role: str | None
    team: str | None
    capacity: float | None
    valid_from: date | None
    valid_to: date | None


def _in_utc(moment: datetime) -> datetime:
    if not 1899 <= moment.year <= 3000:
        raise ValueError("the year is out of range")
    return moment.astimezone(UTC)


class Inputs(_Stored):
    """Everything but the records and actions. It holds no path, address with a password, or key."""

    method_version: int
    period: str
    as_of: Annotated[AwareDatetime, AfterValidator(_in_utc)]
    organisation: str | None
    simulated: bool
    pseudonymised: bool
    policy: Policy
    sources: tuple[SourceAccount, ...]
    later_records: NonNegativeInt
    """How many of the sources' records are not enclosed, being later than the period needs."""
    roster: tuple[Term, ...]
    reviews: tuple[Review, ...]
    follow_through: FollowThrough = FollowThrough()
    spot_checks: KeptChecks = KeptChecks()
    advice: Summary | None = None
    """As it was given. It rests on earlier months' arguments, which a pack does not hold."""
    earlier_versions: tuple[str, ...] = ()
    """Lines like the records', from before edits that would have removed one of the period's control failures."""
    earlier_calls: tuple[Tally, ...] = ()
    minimum_group: int | None = None
    """Set where teams stand in for people."""

    def assess(self, records: pl.DataFrame, actions: pl.DataFrame | None = None) -> Assessment:
        roster = pl.DataFrame([term.model_dump() for term in self.roster], schema=ROSTER_SCHEMA)
        earlier = _versions_from_lines("".join(self.earlier_versions).encode())
        checks = self.spot_checks.frames()
        actions = pl.concat([no_actions() if actions is None else actions, tallied_calls(self.earlier_calls)])
        measures = measure(
            records, self.policy, roster, self.sources, self.as_of, self.period, None, earlier, checks, actions
        )
        return judge(measures, self.policy)


def records_as_lines(records: pl.DataFrame) -> bytes:
    lines = BytesIO()
    write_records(records, lines, "jsonl")
    return lines.getvalue()


def records_from_lines(lines: bytes) -> pl.DataFrame:
    """The reverse of `records_as_lines`."""
    records = _versions_from_lines(lines)
    if records["record_id"].is_duplicated().any():
        raise ValueError("a record is repeated")
    return records


def _versions_from_lines(lines: bytes) -> pl.DataFrame:
    records = complete(rows_from_lines(lines, SCHEMA, "records"))
    if records.select(IS_INCOMPLETE.any()).item():
        raise ValueError("a record lacks its id, outcome or time")
    return records


def actions_from_lines(lines: bytes) -> pl.DataFrame:
    actions = complete_actions(rows_from_lines(lines, ACTION_SCHEMA, "actions"))
    ids = actions["action_id"]
    if ids.is_empty() or ids.is_duplicated().any() or ids.has_nulls() or actions["at"].has_nulls():
        raise ValueError("an action is missing or repeated, or lacks its id or time")
    return actions


def rows_from_lines(lines: bytes, schema: Mapping[str, Any], what: str) -> pl.DataFrame:
    """Raises `ValueError` or a Polars error for lines that no pack can have held."""
    if not lines:
        return pl.DataFrame(schema=schema)
    # Polars would unpack compressed bytes, past every limit on size. And every line spells out every column:
    # shorter ones would take far more memory to read than their size suggests.
    if not lines.startswith(b"{") or lines.count(b"\n") * _FEWEST_BYTES_A_COLUMN * len(schema) > len(lines):
        raise ValueError(f"its lines are not {what}")
    times = [name for name, dtype in schema.items() if dtype == TIME]
    enums = [name for name, dtype in schema.items() if isinstance(dtype, pl.Enum)]
    rows = pl.read_ndjson(lines, schema=dict(schema) | dict.fromkeys((*times, *enums), pl.String))
    return rows.with_columns(pl.col(times).str.to_datetime("%+", time_unit="us", time_zone="UTC")).cast(
        pl.Schema(schema)
    )
