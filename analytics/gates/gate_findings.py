"""From gates' figures and the thresholds to findings."""

from collections.abc import Iterable, Iterator
from dataclasses import fields

import polars as pl

from oversight_health.analytics.findings import Finding
from oversight_health.analytics.gates.gate_measures import GateMeasures
from oversight_health.analytics.gates.gate_rules import COUNTS, SIGNALS, apply_rules
from oversight_health.analytics.gates.gate_signal import Case, GateFigures, WhoCouldShare
from oversight_health.analytics.gates.tells import tell_values
from oversight_health.analytics.policy import Policy, Thresholds
from oversight_health.analytics.scope import IS_REQUEST, Scope


def judge_figures(measures: GateMeasures, scope: Scope, policy: Policy) -> list[GateFigures]:
    def gathered(prefix: str, names: Iterable[str]) -> pl.Expr:
        return pl.struct(pl.col(prefix + name).alias(name) for name in names)

    counts = [*COUNTS, "named", "top", "approvers"]
    judged = apply_rules(measures.figures, scope, policy).with_columns(
        **tell_values(),
        now=gathered("", counts),
        recent=gathered("recent_", counts),
        baseline=gathered("baseline_", COUNTS),
        threshold=gathered("threshold_", Thresholds.model_fields),
    )
    return [GateFigures(*row) for row in judged.select(field.name for field in fields(GateFigures)).iter_rows()]


def gate_findings(rows: Iterable[GateFigures], scope: Scope, who_could_share: WhoCouldShare) -> Iterator[Finding]:
    periods = {period.label: period for period in scope.periods}
    for row in rows:
        for kind, signal in SIGNALS.items():
            if severity := row.severity[kind]:
                case = Case(row, periods[row.period], row.pooled[kind], who_could_share)
                words = signal.words(case)
                here = IS_REQUEST if row.gate is None else IS_REQUEST & (pl.col("gate") == row.gate)
                yield Finding(
                    row.period,
                    kind,
                    severity,
                    f"{case.dated(words.happened)} {words.compared_with}",
                    words.next_step,
                    scope.record_ids(words.cites_in or case.window, here, words.cites),
                    words.title or signal.title,
                    gate=row.gate,
                    reasons=words.reasons,
                    innocent_explanations=words.innocent_explanations,
                )
