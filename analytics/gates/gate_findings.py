"""From gates' figures and the thresholds to findings."""

from collections.abc import Iterable, Iterator

import polars as pl

from oversight_health.analytics.findings import Finding
from oversight_health.analytics.gates.gate_measures import GateMeasures
from oversight_health.analytics.gates.gate_rules import Figures, apply_rules
from oversight_health.analytics.gates.signals import WORDS, Case, WhoCouldShare
from oversight_health.analytics.gates.tells import with_tell_values
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.scope import IS_REQUEST, Scope


def judge_figures(measures: GateMeasures, scope: Scope, policy: Policy) -> list[Figures]:
    return list(with_tell_values(apply_rules(measures.figures, scope, policy)).iter_rows(named=True))


def gate_findings(
    rows: Iterable[Figures], scope: Scope, policy: Policy, who_could_share: WhoCouldShare
) -> Iterator[Finding]:
    periods = {period.label: period for period in scope.periods}
    for row in rows:
        period, gate = periods[row["period"]], row["gate"]
        for kind, words_for in WORDS.items():
            if severity := row[f"{kind}_severity"]:
                pooled = row.get(f"{kind}_pooled", False)
                case = Case(row, period, pooled, policy.gate(gate).reversibility, who_could_share)
                words = words_for(case)
                here = IS_REQUEST if gate is None else IS_REQUEST & (pl.col("gate") == gate)
                yield Finding(
                    period.label,
                    kind,
                    severity,
                    words.message,
                    words.next_step,
                    scope.record_ids(words.cites_in or case.window, here, words.cites),
                    gate=gate,
                    reasons=words.reasons,
                    innocent_explanations=words.innocent_explanations,
                    heading=words.heading,
                )
