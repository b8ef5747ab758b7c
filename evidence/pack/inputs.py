"""All that a report is computed from, in the form in which a pack stores it."""

from datetime import UTC, date, datetime
from io import BytesIO
from typing import Annotated

import polars as pl
from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, NonNegativeInt

from oversight_health.analytics.advice.adviser import Summary
from oversight_health.analytics.assessment import Assessment, judge, measure
from oversight_health.analytics.policy import Policy
from oversight_health.connectors.action import no_actions
from oversight_health.connectors.reading import SourceAccount
from oversight_health.connectors.record import RECORD_TIME, SCHEMA, TIME, complete, no_records
from oversight_health.connectors.roster import ROSTER_SCHEMA
from oversight_health.evidence.export import write_records
from oversight_health.evidence.pack.enclosed_actions import Tally, tallied_calls
from oversight_health.evidence.pack.follow_through import FollowThrough
from oversight_health.evidence.reviews.review_entries import Review
from oversight_health.evidence.spot_checks.check_entries import KeptChecks

# Every line spells out every column. Shorter ones would take far more memory to read than their size suggests.
_SHORTEST_LINE = 300
_TIMES = [name for name, dtype in SCHEMA.items() if dtype == TIME]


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
    """Undo `records_as_lines`. Raises `ValueError` or a Polars error for what it cannot have written."""
    records = _versions_from_lines(lines)
    if records["record_id"].is_duplicated().any():
        raise ValueError("a record is repeated")
    return records


def _versions_from_lines(lines: bytes) -> pl.DataFrame:
    if not lines:
        return no_records()
    # Polars would unpack compressed bytes, past every limit on size.
    if not lines.startswith(b"{") or lines.count(b"\n") * _SHORTEST_LINE > len(lines):
        raise ValueError("its lines are not records")
    as_text = {name: pl.String for name, dtype in SCHEMA.items() if dtype == TIME or isinstance(dtype, pl.Enum)}
    stored = pl.read_ndjson(lines, schema=dict(SCHEMA) | as_text)
    records = complete(stored.with_columns(pl.col(_TIMES).str.to_datetime("%+", time_unit="us", time_zone="UTC")))
    incomplete = pl.any_horizontal(pl.col("record_id", "outcome").is_null(), RECORD_TIME.is_null())
    if records.select(incomplete.any()).item():
        raise ValueError("a record lacks its id, outcome or time")
    return records
