"""Every declared signal, applied to the gates' figures under the thresholds in force."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

import polars as pl

from oversight_health.analytics.findings import Finding, declared_in
from oversight_health.analytics.gates import stamping_signals, upkeep_signals
from oversight_health.analytics.gates.baselines import RECENT_DAYS
from oversight_health.analytics.gates.gate_signal import SHARED_COUNTS, Counts, GateFigures, Signal, WhoCouldShare
from oversight_health.analytics.periods import Period
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.scope import IS_REQUEST, Scope
from oversight_health.analytics.wording import day_name

_TOP_SHARE_OF_TWO = 0.75
# For each threshold on a share, the count that it is a share of.
_TOTALS = {
    "approval_rate": "answers",
    "fast_share": "timed",
    "top_approver_share": "named",
    "unanswered_share": "ended",
}

STAMPING_SIGNALS: dict[str, Signal] = declared_in(stamping_signals, Signal)
SIGNALS: dict[str, Signal] = STAMPING_SIGNALS | declared_in(upkeep_signals, Signal)
COUNTS = SHARED_COUNTS | {name: test for signal in SIGNALS.values() for name, test in signal.counts.items()}


def gate_figures(
    measured: pl.DataFrame, scope: Scope, policy: Policy, who_could_share: WhoCouldShare
) -> dict[str, dict[str | None, GateFigures]]:
    """By period and gate, from `GateMeasures.figures`. The whole queue comes first."""
    thresholds_for = cache(lambda gate: policy.thresholds_for(gate).model_dump())

    def figures(period: Period, row: dict[str, Any], gates: tuple[GateFigures, ...] = ()) -> GateFigures:
        row |= {stretch: Counts(row[stretch]) for stretch in ("now", "recent", "before", "baseline")}
        limits = _loosened(thresholds_for(row["gate"]), row["now"], gates, policy)
        if row["recent"]["approvers"] == 2:
            limits["top_approver_share"] = max(limits["top_approver_share"], _TOP_SHARE_OF_TWO)
        return GateFigures(period, scope.today, policy.gate(row["gate"]), limits, gates, who_could_share, **row)

    rows, judged = measured.rows_by_key("period", named=True), {}
    for period in scope.periods:
        queue, *others = rows[period.label]
        gates = tuple(figures(period, row) for row in others)
        judged[period.label] = {it.gate: it for it in (figures(period, queue, gates), *gates)}
    return judged


def _loosened(
    limits: Mapping[str, float], now: Counts, gates: Sequence[GateFigures], policy: Policy
) -> dict[str, float]:
    """What a gate is allowed is not held against the whole queue, whose thresholds loosen by that gate's weight."""
    loosened = {name: float(limit) for name, limit in limits.items()}
    own = [(policy.thresholds_for(it.gate), it.now) for it in gates if it.gate in policy.gates]
    for name, total in _TOTALS.items():
        if allowance := sum(max(getattr(its, name) - limits[name], 0) * n[total] for its, n in own):
            loosened[name] = round(limits[name] + allowance / now[total], 6)
    return loosened


def gate_findings(gate: GateFigures, scope: Scope) -> Iterator[Finding]:
    for kind, signal in SIGNALS.items():
        if not (raised := signal.judge(gate)):
            continue
        happened, days = raised.happened, gate.period
        if raised.counts is gate.recent:
            happened = f"In the {RECENT_DAYS} days to {day_name(days.last)}, {happened[0].lower()}{happened[1:]}"
            days = days.trailing(RECENT_DAYS)
        here = IS_REQUEST if gate.gate is None else IS_REQUEST & (pl.col("gate") == gate.gate)
        yield Finding(
            gate.period.label,
            kind,
            raised.severity,
            f"{happened} {raised.compared_with}",
            raised.next_step,
            scope.record_ids(raised.cites_in or days, here, raised.cites),
            raised.title or signal.title,
            gate=gate.gate,
            reasons=raised.reasons,
            innocent_explanations=raised.innocent_explanations,
        )
