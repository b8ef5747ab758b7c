"""Gaps in the evidence as findings."""

from collections.abc import Iterator
from difflib import get_close_matches

import polars as pl

from oversight_health.analytics.findings import Finding
from oversight_health.analytics.periods import Period
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.readiness.evidence_fields import FIELDS
from oversight_health.analytics.readiness.readiness_measures import IS_THIN, THIN_WORDS, ReadinessMeasures
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.wording import counted, listed
from oversight_health.connectors.identity.names import name_key

_FEWEST_THIN = 10


def judge_readiness(measures: ReadinessMeasures, scope: Scope, policy: Policy) -> tuple[Finding, ...]:
    periods = {period.label: period for period in scope.periods}
    return (
        *_missing_fields(measures, scope, periods),
        *_thin_requests(measures, scope, periods, policy),
        *_unseen_gates(measures, scope, policy),
    )


def _missing_fields(measures: ReadinessMeasures, scope: Scope, periods: dict[str, Period]) -> Iterator[Finding]:
    """One finding for each source and field. A gap at one gate counts, however well the busier gates record it."""
    for gap in measures.sources.filter("gap", "essential").iter_rows(named=True):
        gates = gap["gates_with_gap"]
        field = FIELDS[gap["field"]]
        lacking = pl.col("source").eq_missing(gap["source"]) & field.applies & ~field.recorded
        yield Finding(
            gap["period"],
            "missing_evidence",
            "info",
            f"{field.lack} for {gap['applies'] - gap['recorded']:,} of {counted(gap['applies'], field.noun)}. "
            f"{field.blinds}",
            gap["how_to_record"],
            scope.record_ids(periods[gap["period"]], lacking),
            reasons=(f"It affects {counted(len(gates), 'gate')}: {listed(gates)}.",),
            subject=": ".join(filter(None, [gap["source"], gap["field"]])),
            subject_words=", ".join(filter(None, [gap["source"], field.title.lower()])),
        )


def _thin_requests(
    measures: ReadinessMeasures, scope: Scope, periods: dict[str, Period], policy: Policy
) -> Iterator[Finding]:
    mostly_thin = measures.lengths.filter(pl.col("thin") >= _FEWEST_THIN, pl.col("thin") * 2 > pl.col("shown"))
    for period, gate, shown, thin in mostly_thin.rows():
        reversibility = policy.gate(gate).reversibility
        if reversibility == "reversible":
            continue
        yield Finding(
            period,
            "thin_request",
            "watch" if reversibility else "info",
            f"{thin:,} of {shown:,} requests showed the approver fewer than {THIN_WORDS} words, which is too little "
            "to judge an action by.",
            "Show what the action does, to whom, for how much, why the agent wants it, and whether it can be undone."
            + ("" if reversibility else ' If it is trivial, set `reversibility = "reversible"` for this gate.'),
            scope.record_ids(periods[period], IS_THIN, pl.col("gate") == gate),
            gate=gate,
            innocent_explanations=("The source may keep only a title, while approvers saw more on another screen.",),
        )


def _unseen_gates(measures: ReadinessMeasures, scope: Scope, policy: Policy) -> Iterator[Finding]:
    """Settings apply to a gate by its exact name, so a misspelt one would switch its controls off unnoticed."""
    first_seen = dict(measures.first_seen.rows())
    for period in scope.periods:
        seen = {gate for gate, day in first_seen.items() if day <= period.last}
        unclaimed = {name_key(gate): gate for gate in sorted(seen - set(policy.gates))}
        for gate in sorted(set(policy.gates) - seen) if seen else ():
            nearest = get_close_matches(name_key(gate), unclaimed, n=1, cutoff=0.75)
            yield Finding(
                period.label,
                "missing_evidence",
                "info",
                "The settings describe a gate that no record so far names, so its controls and thresholds are not "
                "being applied to anything.",
                f'The records have a gate called "{unclaimed[nearest[0]]}". If that is the one, spell it exactly so '
                "in the settings."
                if nearest
                else "Check the gate's spelling and letter case in the settings, and that its source is being read.",
                pl.Series("record_id", [], pl.String),
                subject=f"settings: gates.{gate}",
                innocent_explanations=("The gate may be new, or not have been needed yet.",),
            )
