"""Gaps in the evidence as findings."""

from collections.abc import Iterator
from difflib import get_close_matches

import polars as pl

from oversight_health.analytics.findings import SETTINGS_OF_GATE, Finding
from oversight_health.analytics.periods import Period
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.readiness.evidence_fields import FIELDS, MISSING_EVIDENCE
from oversight_health.analytics.readiness.readiness_measures import ReadinessMeasures
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.wording import counted, listed
from oversight_health.connectors.identity.names import name_key


def judge_readiness(measures: ReadinessMeasures, scope: Scope, policy: Policy) -> tuple[Finding, ...]:
    periods = {period.label: period for period in scope.periods}
    return (*_missing_fields(measures, scope, periods), *_unseen_gates(measures, scope, policy))


def _missing_fields(measures: ReadinessMeasures, scope: Scope, periods: dict[str, Period]) -> Iterator[Finding]:
    """One finding for each source and field. A gap at one gate counts, however well the busier gates record it."""
    gaps = measures.sources.filter("gap", "essential")
    for period, source, name, applies, recorded, gates, how_to_record in gaps.select(
        "period", "source", "field", "applies", "recorded", "gates_with_gap", "how_to_record"
    ).rows():
        field = FIELDS[name]
        lacking = pl.col("source").eq_missing(source) & field.applies & ~field.recorded
        yield Finding(
            period,
            "missing_evidence",
            "info",
            f"{field.lack} for {applies - recorded:,} of {counted(applies, field.noun)}. {field.blinds}",
            how_to_record,
            scope.record_ids(periods[period], lacking),
            MISSING_EVIDENCE,
            reasons=(f"It affects {counted(len(gates), 'gate')}: {listed(gates)}.",),
            subject=": ".join(filter(None, [source, name])),
            subject_words=", ".join(filter(None, [source, field.title.lower()])),
        )


def _unseen_gates(measures: ReadinessMeasures, scope: Scope, policy: Policy) -> Iterator[Finding]:
    """Settings apply to a gate by its exact name, so a misspelt one would switch its controls off unnoticed."""
    first_seen = [*measures.first_seen.rows(), *scope.calls.group_by("tool").agg(pl.min("day")).rows()]
    for period in scope.periods:
        seen = {gate for gate, day in first_seen if day <= period.last}
        unclaimed = {name_key(gate): gate for gate in sorted(seen - set(policy.gates))}
        for gate in sorted(set(policy.gates) - seen) if seen else ():
            nearest = get_close_matches(name_key(gate), unclaimed, n=1, cutoff=0.75)
            yield Finding(
                period.label,
                "missing_evidence",
                "info",
                "The settings describe a gate that no record so far names. Settings apply to a gate by its exact name, "
                "so these controls and thresholds are not being applied to anything.",
                f'If you meant the gate that the records call "{unclaimed[nearest[0]]}", spell it exactly so in the '
                "settings."
                if nearest
                else "Check the gate's spelling and letter case in the settings, and that its source is being read.",
                pl.Series("record_id", [], pl.String),
                MISSING_EVIDENCE,
                subject=SETTINGS_OF_GATE + gate,
                innocent_explanations=("The gate may be new, or not have been needed yet.",),
            )
