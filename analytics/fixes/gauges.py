"""The one figure by which a finding is followed, over any stretch of records."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import polars as pl

from oversight_health.analytics.actions.action_findings import ACTION_KINDS
from oversight_health.analytics.advice.backtest import RANDOM_SHARE
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.controls.coverage import CONTROLS
from oversight_health.analytics.findings import BAD_APPROVAL, Identity, ids_cited_by
from oversight_health.analytics.fixes.levels import Level
from oversight_health.analytics.frames import engine_for
from oversight_health.analytics.gates.gate_rules import COUNTS
from oversight_health.analytics.gates.stamping_signals import LEAST_SLOW_SHARE
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.scope import IS_REQUEST
from oversight_health.connectors.record import RECORD_TIME

When = Callable[[pl.Expr], pl.Expr]

# In a smaller month, a share says little about the gate's usual requests.
_FEWEST_IN_A_MONTH = 30


@dataclass(frozen=True, eq=False)
class Gauge:
    name: str
    count: pl.Expr
    total: pl.Expr
    """These two aggregate the records of the finding's gate and person."""
    limit: float | None = None
    """The share over which the finding is raised. With none, only the months' own findings say whether it stands."""
    per_day: bool = False
    rows: Callable[[Assessment], pl.DataFrame] | None = None
    """What it counts, where that is not the approval records: sorted by `day`, with `gate` and the time `at`."""

    def level(
        self, assessment: Assessment, identity: Identity, days: Period, when: When = lambda _: pl.lit(True)
    ) -> Level:
        """Over some days, and within them over the times for which `when` holds."""
        rows, time = (self.rows(assessment), pl.col("at")) if self.rows else (assessment.records, RECORD_TIME)
        # A person's control failure can be fixed by their deciding nothing more, so it is counted over the gate.
        person = None if identity.kind in CONTROLS else identity.person
        about = {name: value for name, value in (("gate", identity.gate), ("approver", person)) if value}
        chosen = rows_in(rows, days).lazy().filter(when(time), **about)
        count, total = chosen.select(count=self.count, total=self.total).collect(engine=engine_for(rows)).row(0)
        return Level(count or 0, total or 0, self.per_day)


def _share(name: str, among: pl.Expr, counts: pl.Expr, limit: float | None = None) -> Gauge:
    return Gauge(name, (among & counts).sum(), among.sum(), limit)


def _of_calls(gauge: Gauge) -> Gauge:
    return replace(gauge, rows=lambda it: it.measures.scope.calls.with_columns(gate="tool"))


def _second_reviews(assessment: Assessment) -> pl.DataFrame:
    times = assessment.records.select("record_id", at=RECORD_TIME)
    return assessment.measures.spot_checks.approvals.join(times, on="record_id", maintain_order="left")


def _bad_approvals(identity: Identity, assessment: Assessment) -> Gauge:
    objects = pl.col("objects")
    return Gauge("Approvals that a second reviewer faulted", objects.sum(), objects.count(), rows=_second_reviews)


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
    limit = _threshold("unanswered_share", identity, assessment)
    return _share("Left unanswered", IS_REQUEST & COUNTS["ended"], COUNTS["unanswered"], limit)


def _quick(identity: Identity, assessment: Assessment) -> Gauge:
    limit = 1 - LEAST_SLOW_SHARE if identity.kind == "no_slow_reviews" else None
    return _share(
        "Decided in less time than reading takes", COUNTS["reviewed"], ~COUNTS["slow"].fill_null(False), limit
    )


_DAYS = pl.col("day").filter("decision")
_LOAD = Gauge("Decisions a working day", _DAYS.len(), _DAYS.n_unique(), per_day=True)
_ANSWERS = pl.struct("thread_id", occasion=pl.coalesce("batch_id", "pause_id", pl.col("decided_at").cast(pl.String)))
_SINGLY = Gauge("Decisions that were a new interruption", _ANSWERS.filter("decision").n_unique(), _DAYS.len())


def _still_asked(identity: Identity, assessment: Assessment) -> Gauge:
    """With the rule in the settings, the share that it would spare shows whether the agent has it, whatever the
    traffic does. The limit is halfway between that share at its highest, and what the random draw should leave."""
    rows = assessment.measures.scope.decisions.filter(gate=identity.gate)
    months = rows.group_by(pl.col("day").dt.month_start()).agg(pl.mean("let_through"), pl.len())
    before: float = months.filter(pl.col("len") >= _FEWEST_IN_A_MONTH).select(pl.max("let_through")).item() or 0
    if not 0 < before < 1:
        return _LOAD
    after = before * RANDOM_SHARE / (1 - before * (1 - RANDOM_SHARE))
    return _share(
        "Decisions that the rule would spare", pl.col("decision"), pl.col("let_through"), (before + after) / 2
    )


GAUGES: dict[str, Callable[[Identity, Assessment], Gauge | None]] = {
    "too_fast": _too_fast,
    "rubber_stamping": _too_fast,
    "approval_rate": _approved,
    "pushback_lost": _approved,
    "time_collapse": _quick,
    "no_slow_reviews": _quick,
    "concentration": _concentration,
    "unanswered": _unanswered,
    "overload": lambda identity, _: _LOAD if identity.person else None,
    "ask_when": _still_asked,
    "batch": lambda *_: _SINGLY,
    BAD_APPROVAL: _bad_approvals,
    "rule_gone_bad": lambda *_: _share("Let through, but refused", COUNTS["sampled"], COUNTS["sampled_pushbacks"]),
    "gate_on_everything": lambda *_: _of_calls(Gauge("Actions put to a person", pl.col("gated").sum(), pl.len())),
    "machine_speed": lambda *_: _share("Approved at machine speed", COUNTS["waited"], COUNTS["machine"], 0.05),
    "thin_request": lambda *_: _share("Showed too little", COUNTS["shown"], COUNTS["thin"], 0.5),
    "gate_silent": lambda *_: _share("Not decided by a person", IS_REQUEST, ~COUNTS["decisions"]),
}
"""By kind of finding or advised change. Any other is followed by the share of records that its findings cite."""


def gauge_of(identity: Identity, assessment: Assessment) -> Gauge:
    if (declared := GAUGES.get(identity.kind)) and (gauge := declared(identity, assessment)):
        return gauge
    found = [
        it for verdict in assessment.verdicts.values() for it in verdict.findings if it.identity.is_same_as(identity)
    ]
    control = CONTROLS.get(identity.kind)
    if of_calls := identity.kind in ACTION_KINDS or bool(control and control.of_actions):
        cited = pl.col("action_id").is_in([action for it in found for action in it.action_ids])
    else:
        cited = pl.col("record_id").is_in(ids_cited_by(found).implode())
    if control:
        # A record that the check could not see is no evidence that the control held.
        checked = pl.all_horizontal(control.coverage(assessment.measures.scope))
        gauge = _share("Failed the check", checked | cited, cited)
    elif of_calls:
        gauge = Gauge("Actions behind the finding", cited.sum(), pl.len())
    else:
        gauge = _share("Requests behind the finding", IS_REQUEST | cited, cited)
    return _of_calls(gauge) if of_calls else gauge
