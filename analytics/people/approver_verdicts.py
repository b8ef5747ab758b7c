"""A verdict for each person and period, and the findings that follow."""

from bisect import bisect_right
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

import polars as pl

from oversight_health.analytics.findings import RANK, Finding, Status
from oversight_health.analytics.people.evidence import FIELDS, Evidence
from oversight_health.analytics.people.people_measures import PeopleMeasures
from oversight_health.analytics.people.people_rules import RULE_BY_ID, Rule, apply_rules
from oversight_health.analytics.people.reasons import (
    INNOCENT_EXPLANATIONS,
    NEXT_STEPS,
    may_be_one_line,
    what_it_would_take,
)
from oversight_health.analytics.periods import Period
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.scope import Scope, gate_in_words
from oversight_health.analytics.wording import day_name, listed

# A fast decision adds three and any other takes one away, so the tally climbs once over a quarter are fast.
FAST_WEIGHT = 3
# The cap lets an episode end: this many unhurried decisions bring the tally back to zero, however long it ran.
HIGHEST_TALLY = 200
LEAST_TALLY = 15
FEWEST_TIMED_BEFORE = 20

# A long period is clear only when the months that could not be judged hold no more than this share of its decisions.
MOST_UNJUDGED = 0.2

_FLAGGED: tuple[Literal["alert", "watch"], ...] = ("alert", "watch")
_FIGURES = ("decisions", "approval_rate", "median_review_seconds", "timed", "fast", "pushbacks", "expected_pushbacks")

col = pl.col


class Onsets:
    """A cumulative sum (Page's CUSUM) over one person's days, in order, with the timed and fast decisions on each."""

    def __init__(self, days: Sequence[date], timed: Sequence[int], fast: Sequence[int]) -> None:
        self._days = days
        self._onsets: list[date | None] = []
        tally = timed_before = 0
        start = None
        for day, timed_today, fast_today in zip(days, timed, fast, strict=True):
            if tally <= 0:
                tally, start = 0, day if timed_before >= FEWEST_TIMED_BEFORE else None
            tally = min(tally + FAST_WEIGHT * fast_today - (timed_today - fast_today), HIGHEST_TALLY)
            timed_before += timed_today
            self._onsets.append(start if tally >= LEAST_TALLY else None)

    def as_of(self, day: date) -> date | None:
        """None when no run is under way, or the records show no slower time before it."""
        known = bisect_right(self._days, day)
        return self._onsets[known - 1] if known else None


@dataclass(frozen=True)
class _Month:
    window: Period
    counts: Evidence
    rule: Rule
    decisions: int
    """At all their gates, though the counts may be those of one."""


@dataclass(frozen=True)
class ApproverVerdict:
    """The figures are those of the period itself. The status and its reasons are those of `judged_on`."""

    approver: str
    status: Status
    rule: str
    """The id of the rule that gave the status."""
    decisions: int
    approval_rate: float | None
    median_review_seconds: float | None
    timed: int
    fast: int
    pushbacks: int
    expected_pushbacks: float | None
    """What colleagues would have made on the same gates; None without colleagues."""
    reasons: tuple[str, ...]
    """Never empty, and naming no person. Under `insufficient_data` they say what it would take to judge."""
    innocent_explanations: tuple[str, ...]
    onset: date | None
    """When they began approving too fast, if the records show a time before them."""
    judged_on: Period
    """The period's worst month, or the 30 days to the end of a shorter period."""


@dataclass(frozen=True)
class PeopleJudgement:
    approvers: Mapping[str, tuple[ApproverVerdict, ...]]
    """For every period's label, each named person with a decision in it: worst status first, then by name."""
    findings: tuple[Finding, ...]


def judge_people(
    measures: PeopleMeasures, scope: Scope, policy: Policy, gaps: Mapping[str, str] | None = None
) -> PeopleJudgement:
    """`gaps` says, by name, why someone's records are too incomplete to clear them."""
    gaps = gaps or {}
    judged = apply_rules(measures.evidence, policy, list(gaps))
    flagged = judged.filter(col("status").is_in(_FLAGGED))
    onsets = _onsets(measures, flagged)
    windows = {window.label: window for each in measures.windows.values() for window in each}
    decisions = {
        label: scope.decisions_by(approvers, windows[label])
        for label, approvers in flagged.group_by("window").agg("approver").iter_rows()
    }
    all_months = {
        (label, name): _Month(windows[label], Evidence(label, name, *counts), RULE_BY_ID[rule], made)
        for label, name, *counts, rule, made in judged.select(*FIELDS, "rule", "all_decisions").iter_rows()
    }

    verdicts: dict[str, list[ApproverVerdict]] = {period.label: [] for period in scope.periods}
    findings = []
    for own in measures.activity.iter_rows(named=True):
        period, name = own["period"], own["approver"]
        months = [month for window in measures.windows[period] if (month := all_months.get((window.label, name)))]
        worst = _worst(months)
        status, gate = worst.rule.status, worst.counts.gate
        is_flagged = status in _FLAGGED
        onset = onsets[name].as_of(worst.window.last) if is_flagged and name in onsets else None
        seen = _what_was_seen(worst)
        why = (gaps.get(name) or what_it_would_take(worst.counts)) if status == "insufficient_data" else None
        began = f"They began approving too fast around {day_name(onset)}." if onset else None
        unsized = may_be_one_line(worst.counts) if is_flagged else None
        remarks = tuple(filter(None, [worst.rule.statement, unsized, began, _other_months(months, status)]))
        verdict = ApproverVerdict(
            approver=name,
            status=status,
            rule=worst.rule.id,
            **{figure: own[figure] for figure in _FIGURES},
            reasons=(why, *seen, *remarks) if why else (*seen, *remarks),
            innocent_explanations=INNOCENT_EXPLANATIONS if is_flagged else (),
            onset=onset,
            judged_on=worst.window,
        )
        verdicts[period].append(verdict)
        if status in _FLAGGED:
            theirs = decisions[worst.window.label][name]
            findings.append(
                Finding(
                    period=period,
                    kind="rubber_stamping",
                    severity=status,
                    message=" ".join(seen),
                    next_step=NEXT_STEPS[status],
                    record_ids=(theirs.filter(gate=gate) if gate else theirs)["record_id"],
                    approver=name,
                    reasons=remarks,
                    innocent_explanations=INNOCENT_EXPLANATIONS,
                    title=worst.rule.title,
                    rule=worst.rule.id,
                )
            )
    ranked = {
        period: tuple(sorted(each, key=lambda verdict: RANK[verdict.status])) for period, each in verdicts.items()
    }
    return PeopleJudgement(ranked, tuple(findings))


def _what_was_seen(month: _Month) -> tuple[str, str]:
    window, counts = month.window, month.counts
    when = f"In {window.title}" if window == Period.month(window.first) else f"From {window.title}"
    where = f" at {gate_in_words(counts.gate)}" if counts.gate else ""
    return f"{when}{where}, {month.rule.speed(counts)}.", month.rule.pushback(counts)


def _worst(months: list[_Month]) -> _Month:
    """The latest of the months with the worst status."""
    judged = [month for month in months if month.rule.status != "insufficient_data"]
    in_judged, in_all = (sum(month.decisions for month in each) for each in (judged, months))
    candidates = judged if in_all - in_judged <= MOST_UNJUDGED * in_all else months
    return min(reversed(candidates), key=lambda month: RANK[month.rule.status])


def _other_months(months: list[_Month], status: Status) -> str | None:
    if len(months) == 1:
        return None
    if status in _FLAGGED:
        alike = sum(month.rule.status == status for month in months)
        return f"This is their worst month in the period; {alike} of their {len(months)} months had this status."
    if unjudged := [month.window.title for month in months if month.rule.status == "insufficient_data"]:
        return f"There was not enough to judge them on in {listed(unjudged)}."
    return f"No signs were found in any of their {len(months)} months in the period."


def _onsets(measures: PeopleMeasures, flagged: pl.DataFrame) -> dict[str, Onsets]:
    days = measures.timed_by_day.join(flagged, on="approver", how="semi")
    return {name: Onsets(*columns) for name, *columns in days.select("approver", "day", "timed", "fast").iter_rows()}
