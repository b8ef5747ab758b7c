"""The one figure by which a finding is followed, over any stretch of records."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.controls.coverage import CONTROLS
from oversight_health.analytics.findings import Identity
from oversight_health.analytics.gates.gate_rules import COUNTS
from oversight_health.analytics.gates.stamping_signals import LEAST_SLOW_SHARE
from oversight_health.analytics.levels import Level
from oversight_health.analytics.scope import IS_REQUEST


@dataclass(frozen=True, eq=False)
class Gauge:
    name: str
    count: pl.Expr
    total: pl.Expr
    """These two aggregate the records of the finding's gate and person."""
    limit: float | None = None
    """The share over which the finding is raised. With none, only the months' own findings say whether it stands."""
    per_day: bool = False

    def level(self, records: pl.DataFrame, identity: Identity) -> Level:
        about = {name: value for name, value in (("gate", identity.gate), ("approver", identity.person)) if value}
        rows = records.lazy().filter(pl.lit(True), **about)
        count, total = rows.select(count=self.count, total=self.total).collect().row(0)
        return Level(count or 0, total or 0, self.per_day)


def _share(name: str, among: pl.Expr, counts: pl.Expr, limit: float | None = None) -> Gauge:
    return Gauge(name, (among & counts).sum(), among.sum(), limit)


def _threshold(name: str, identity: Identity, assessment: Assessment) -> float:
    limit: float = getattr(assessment.policy.thresholds_for(identity.gate), name)
    return limit


def _too_fast(identity: Identity, assessment: Assessment) -> Gauge:
    limit = _threshold("fast_share", identity, assessment)
    return _share("Approved too fast to read", COUNTS["timed"], COUNTS["fast"], limit)


def _approved(identity: Identity, assessment: Assessment) -> Gauge:
    limit = _threshold("approval_rate", identity, assessment) if identity.kind == "approval_rate" else None
    return _share("Approved unchanged", COUNTS["rated"], COUNTS["approved"], limit)


def _concentration(identity: Identity, assessment: Assessment) -> Gauge:
    names = pl.col("approver").filter("decision").drop_nulls()
    # The limit depends on how many people decide, so the months judge it.
    return Gauge("Decided by the busiest person", names.unique_counts().max(), names.len())


def _unanswered(identity: Identity, assessment: Assessment) -> Gauge:
    ended = COUNTS["rated"] | COUNTS["unknown"] | COUNTS["unanswered"]
    limit = _threshold("unanswered_share", identity, assessment)
    return _share("Left unanswered", IS_REQUEST & ended, COUNTS["unanswered"], limit)


def _quick(identity: Identity, assessment: Assessment) -> Gauge:
    limit = 1 - LEAST_SLOW_SHARE if identity.kind == "no_slow_reviews" else None
    return _share(
        "Decided in less time than reading takes", COUNTS["reviewed"], ~COUNTS["slow"].fill_null(False), limit
    )


def _overload(identity: Identity, assessment: Assessment) -> Gauge | None:
    days = pl.col("day").filter("decision")
    return Gauge("Decisions a working day", days.len(), days.n_unique(), per_day=True) if identity.person else None


GAUGES: dict[str, Callable[[Identity, Assessment], Gauge | None]] = {
    "too_fast": _too_fast,
    "rubber_stamping": _too_fast,
    "approval_rate": _approved,
    "pushback_lost": _approved,
    "time_collapse": _quick,
    "no_slow_reviews": _quick,
    "concentration": _concentration,
    "unanswered": _unanswered,
    "overload": _overload,
    "machine_speed": lambda *_: _share("Approved at machine speed", COUNTS["waited"], COUNTS["machine"], 0.05),
    "thin_request": lambda *_: _share("Showed too little", COUNTS["shown"], COUNTS["thin"], 0.5),
    "gate_silent": lambda *_: _share("Not decided by a person", IS_REQUEST, ~COUNTS["decisions"]),
}
"""By kind of finding. One that is not here is followed by the share of records that its findings cite."""


def gauge_of(identity: Identity, assessment: Assessment) -> Gauge:
    if (declared := GAUGES.get(identity.kind)) and (gauge := declared(identity, assessment)):
        return gauge
    found = (
        it for verdict in assessment.verdicts.values() for it in verdict.findings if it.identity.is_same_as(identity)
    )
    cited = pl.col("record_id").is_in(
        pl.concat([pl.Series(dtype=pl.String), *(it.record_ids for it in found)]).implode()
    )
    if control := CONTROLS.get(identity.kind):
        # A record that the check could not see is no evidence that the control held.
        return _share("Failed the check", pl.all_horizontal(control.coverage(assessment.measures.scope)) | cited, cited)
    return _share("Requests behind the finding", IS_REQUEST | cited, cited)
