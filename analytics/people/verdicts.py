"""A verdict for each person and period, and the findings that follow."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal

import polars as pl

from oversight_health.analytics.findings import RANK, Finding, Status
from oversight_health.analytics.people.measure import PeopleMeasures
from oversight_health.analytics.people.onset import Onsets
from oversight_health.analytics.people.reasons import NEXT_STEPS, Evidence, explain
from oversight_health.analytics.people.rules import with_statuses
from oversight_health.analytics.periods import Period
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.wording import listed

# A long period is clear only when the months that could not be judged hold no more than this share of its decisions.
MOST_UNJUDGED = 0.2

_FLAGGED: tuple[Literal["alert", "watch"], ...] = ("alert", "watch")
_FIGURES = ("decisions", "approval_rate", "median_review_seconds", "timed", "fast", "pushbacks", "expected_pushbacks")

Month = tuple[Period, Evidence]

col = pl.col


@dataclass(frozen=True)
class ApproverVerdict:
    """The figures are those of the period itself. The status and its reasons are those of `judged_on`."""

    approver: str
    status: Status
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
    """When the quick decisions began, if the records show a time before them."""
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
    statuses = with_statuses(measures, policy, gaps or {})
    flagged = statuses.filter(col("status").is_in(_FLAGGED))
    onsets = _onsets(measures, flagged)
    decisions = _decisions(measures, flagged, scope)
    evidence: dict[tuple[str, str], Evidence] = {
        (row["window"], row["approver"]): row for row in statuses.iter_rows(named=True)
    }

    verdicts: dict[str, list[ApproverVerdict]] = {period.label: [] for period in scope.periods}
    findings = []
    for own in measures.activity.iter_rows(named=True):
        period, name = own["period"], own["approver"]
        months = [(window, seen) for window in measures.windows[period] if (seen := evidence.get((window.label, name)))]
        window, row = _worst(months)
        status = row["status"]
        onset = onsets[name].as_of(window.last) if status in _FLAGGED and row["quick_now"] else None
        words = explain(row, window, onset)
        verdict = ApproverVerdict(
            approver=name,
            status=status,
            **{figure: own[figure] for figure in _FIGURES},
            reasons=(*words.reasons, *_other_months(months, status)),
            innocent_explanations=words.innocent_explanations,
            onset=onset,
            judged_on=window,
        )
        verdicts[period].append(verdict)
        if status in _FLAGGED:
            findings.append(
                Finding(
                    period=period,
                    kind="rubber_stamping",
                    severity=status,
                    message=words.message,
                    next_step=NEXT_STEPS[status],
                    record_ids=decisions[window.label][name]["record_id"],
                    approver=name,
                    reasons=tuple(reason for reason in verdict.reasons if reason not in words.message),
                    innocent_explanations=verdict.innocent_explanations,
                )
            )
    ranked = {
        period: tuple(sorted(each, key=lambda verdict: RANK[verdict.status])) for period, each in verdicts.items()
    }
    return PeopleJudgement(ranked, tuple(findings))


def _worst(months: list[Month]) -> Month:
    """The latest of the months with the worst status."""
    if len(months) == 1:
        return months[0]
    judged = [(window, row) for window, row in months if row["status"] != "insufficient_data"]
    in_judged, in_all = (sum(row["decisions"] for _, row in each) for each in (judged, months))
    candidates = judged if in_all - in_judged <= MOST_UNJUDGED * in_all else months
    return min(reversed(candidates), key=lambda month: RANK[month[1]["status"]])


def _other_months(months: list[Month], status: Status) -> list[str]:
    if len(months) == 1:
        return []
    unjudged = [window.title for window, row in months if row["status"] == "insufficient_data"]
    if status in _FLAGGED:
        alike = sum(row["status"] == status for _, row in months)
        return [f"This is their worst month in the period; {alike} of their {len(months)} months had this status."]
    if unjudged:
        return [f"There was not enough to judge them on in {listed(unjudged)}."]
    return [f"No signs were found in any of their {len(months)} months in the period."]


def _onsets(measures: PeopleMeasures, flagged: pl.DataFrame) -> dict[str, Onsets]:
    days = measures.timed_by_day.join(flagged.filter("quick_now"), on="approver", how="semi")
    return {name: Onsets(*columns) for name, *columns in days.select("approver", "day", "timed", "fast").iter_rows()}


def _decisions(measures: PeopleMeasures, flagged: pl.DataFrame, scope: Scope) -> dict[str, dict[str, pl.DataFrame]]:
    """Each flagged person's decisions, by window and name."""
    windows = {window.label: window for each in measures.windows.values() for window in each}
    names = flagged.group_by("window").agg("approver")
    return {label: scope.decisions_by(approvers, windows[label]) for label, approvers in names.iter_rows()}
