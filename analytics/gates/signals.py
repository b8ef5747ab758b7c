"""What each gate finding says, and the records it cites."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from oversight_health.analytics.accounts import is_shared
from oversight_health.analytics.gates.baselines import RECENT_DAYS
from oversight_health.analytics.gates.clearing import CHECK_THE_ANSWERS, how_fast
from oversight_health.analytics.gates.gate_measures import COUNTS
from oversight_health.analytics.gates.gate_rules import Figures
from oversight_health.analytics.periods import Period
from oversight_health.analytics.policy import Reversibility
from oversight_health.analytics.timing import ATTENDED_WAIT_SECONDS, MACHINE_SECONDS
from oversight_health.analytics.wording import counted, day_name, duration, percent
from oversight_health.connectors.record import Origin

Diagnosis = Literal["too_fast", "scripted", "never_needed", "cannot_tell"]

WhoCouldShare = Callable[[str, str, str | None], str]
"""From a period's label, a gate and the person to relieve, to a sentence of advice."""

DIAGNOSES: dict[Diagnosis, str] = {
    "too_fast": "Many were approved within seconds.",
    "scripted": "A script seems to be answering.",
    "never_needed": "Read, but never needed: opening times show attention, so the gate may be mis-scoped.",
    "cannot_tell": "The log cannot show whether these were read or only clicked through.",
}

_MARKING_AUTOMATIC: dict[Origin, str] = {
    "log": "mark its rows in the log's `automatic` column (or list its account under `bots`)",
    "checkpoints": 'have it add `"auto": true` to the answers it resumes with',
    "recorder": "have it pass `automatic=True` to the recorder",
}
_FIND_OUT = "re-review a random sample of approvals, or plant a known-bad request and see whether it is caught"


@dataclass(frozen=True)
class Case:
    """A gate's figures, over the stretch of time that made the case for one finding."""

    row: Figures
    period: Period
    pooled: bool
    reversibility: Reversibility | None
    who_could_share: WhoCouldShare

    def __getitem__(self, figure: str) -> Any:
        return self.row[f"recent_{figure}" if self.pooled else figure]

    @property
    def window(self) -> Period:
        return self.period.trailing(RECENT_DAYS) if self.pooled else self.period

    def of(self, count: str, total: str, noun: str) -> str:
        """Such as "61 of 80 decisions (76%)"."""
        return f"{self[count]:,} of {counted(self[total], noun)} ({percent(self[count] / self[total])})"

    def say(self, sentence: str) -> str:
        if not self.pooled:
            return sentence
        return f"In the {RECENT_DAYS} days to {day_name(self.period.last)}, {sentence[0].lower()}{sentence[1:]}"


@dataclass(frozen=True)
class Words:
    message: str
    next_step: str
    cites: pl.Expr
    reasons: tuple[str, ...] = ()
    innocent_explanations: tuple[str, ...] = ()
    cites_in: Period | None = None
    """Where the cited records are, when that is not the case's own window."""
    heading: str | None = None


def diagnose(row: Figures) -> Diagnosis | None:
    """Why a gate never refuses. None for a gate that does."""
    if not row["approval_rate_severity"]:
        return None
    if row["too_fast_severity"]:
        return "too_fast"
    if row["machine_speed_severity"]:
        return "scripted"
    return "never_needed" if row["reading_seen"] else "cannot_tell"


def _approval_rate(case: Case) -> Words:
    diagnosis = diagnose(case.row) or "cannot_tell"
    steps = {
        "too_fast": f"Find out what makes people hurry here, then {_FIND_OUT}.",
        "scripted": _stopping_the_script(case.row),
        "never_needed": _rescoping(case),
        "cannot_tell": f"Find out which: record opening times (`opened_at`), {_FIND_OUT}.",
    }
    chance = " That could still be chance." if case.row["approval_rate_severity"] == "info" else ""
    return Words(
        case.say(
            f"{case.of('approved', 'rated', 'decision')} were approved unchanged, over the threshold of "
            f"{percent(case.row['threshold_approval_rate'])}.{chance} {DIAGNOSES[diagnosis]}"
        ),
        steps[diagnosis],
        COUNTS["approved"],
        innocent_explanations=("The agent's requests here may really be that good.",),
    )


def _rescoping(case: Case) -> str:
    if case.row["gate"] is None:
        return "Look gate by gate for requests that need no signature, so that attention goes where it matters."
    if case.reversibility == "reversible":
        return "The action can be undone, so batch these requests or ungate them, and spot-check a sample instead."
    keep = "Keep the gate, and plant a known-bad request now and then to show that it still catches one."
    if case.reversibility is None:
        return f"{keep} If the action can be undone, say so with `reversibility` in the settings for other options."
    return f"The action is {case.reversibility}. {keep}"


def _pushback_lost(case: Case) -> Words:
    usual = case.row["baseline_pushbacks"] / case.row["baseline_rated"]
    return Words(
        case.say(
            f"{case.of('pushbacks', 'rated', 'decision')} were rejected, edited or sent back, down from "
            f"{percent(usual)} in the first months of records."
        ),
        f"Ask what changed: the agent, the requests or the approvers. If nothing did, {_FIND_OUT}.",
        COUNTS["rated"],
        innocent_explanations=("The agent may have improved.", "Bad requests may now be stopped earlier."),
    )


def _too_fast(case: Case) -> Words:
    row = case.row
    message = case.say(f"{case.of('fast', 'timed', 'timed decision')} came {how_fast(case['unsized'])}")
    if row["too_fast_severity"] == "alert":
        approved = percent(case["approved"] / case["rated"])
        message += f", and {approved} were approved. The log cannot show that these were read"
    return Words(
        f"{message}.",
        f"Ask the approvers how they work through this queue, then {_FIND_OUT}.",
        COUNTS["fast"],
        ("One-line requests would explain it. Record what was `shown` to tell." if case["unsized"] else _pace(case),),
        (
            "People may read several requests first, or read them elsewhere, and then click through.",
            "Several people may share one account, which makes the gaps between their decisions look short."
            if 2 * case["named"] >= case["decisions"]
            else "The records name no approver, so a short gap may lie between two different people's decisions.",
        ),
        heading="Approved within seconds" if case["unsized"] else None,
    )


def _pace(case: Case) -> str:
    median, skim = case.row["median_review_seconds"], case.row["skim_seconds"]
    if median < skim:
        return f"The median review took at most {duration(median)}; skimming a typical request takes {duration(skim)}."
    return (
        f"Skimming a typical request takes {duration(skim)}. A decision is timed when it has an opening time, closely "
        f"follows another, or came within {duration(ATTENDED_WAIT_SECONDS)} of its request."
    )


def _time_collapse(case: Case) -> Words:
    row = case.row
    if row["wholly_collapsed"]:
        message = (
            f"The median review time fell to {duration(row['median_review_seconds'])}, "
            f"{percent(row['pace_ratio'])} of what requests of this length took in the first months of records."
        )
    else:
        message = (
            f"{case.of('cut_short', 'compared', 'decision')} were approved in a third of the usual time or less, "
            f"typically {duration(row['cut_short_seconds'])}. In the first months of records, "
            f"{percent(row['usually_cut_short'])} were."
        )
    return Words(
        message,
        "Ask what changed when the drop began: the workload, the people or the approval screen.",
        COUNTS["reviewed"],
        innocent_explanations=("A better approval screen, or experience, can make honest review quicker.",),
        heading=None if row["wholly_collapsed"] else "Review time has collapsed for some decisions",
    )


def _no_slow_reviews(case: Case) -> Words:
    row = case.row
    usual = row["baseline_reviewed"] and percent(row["baseline_slow"] / row["baseline_reviewed"])
    return Words(
        case.say(f"{case.of('slow', 'reviewed', 'decision')} took longer than it takes to read the request."),
        "Check that hard cases reach this gate, and that approvers have the time to stop on them.",
        COUNTS["reviewed"],
        (f"In the first months of records, {usual} did.",) if usual else (),
        ("Short, uniform requests can all be quick for someone who knows them well.",),
    )


def _concentration(case: Case) -> Words:
    sole = case.row["recent_approvers"] == 1
    gate, top_approver, effective = case.row["gate"], case["top_approver"], case["effective_approvers"]
    shared = is_shared(top_approver)
    spread = "Name a second approver, for cover and a second opinion." if sole else "Spread the work across the rota."
    advice = case.who_could_share(case.row["period"], gate, top_approver) if gate else spread
    named = counted(case["named"], "decision") + " with a named approver" * (case["named"] < case["decisions"])
    return Words(
        case.say(
            f"One {'shared account' if shared else 'person'} made {percent(case['top'] / case['named'])} of {named}."
        ),
        "Give each person their own account, so that the records show who decides." if shared else advice,
        COUNTS["decisions"] & (pl.col("approver") == top_approver),
        (f"In effect, {effective:.1f} people share the work.",) if effective and not sole else (),
        ("It is about the rota, and says nothing of how carefully that person decides.",),
        heading="One account decides most requests" if shared else None,
    )


def _machine_speed(case: Case) -> Words:
    return Words(
        f"{case.of('machine', 'waited', 'answer')} were approvals within {duration(MACHINE_SECONDS)} of the request. "
        "That is sooner than a person can react, so a script or a setting gave them.",
        _stopping_the_script(case.row),
        COUNTS["machine"],
        innocent_explanations=("They may be test runs.", "The log may write both times when the decision is saved."),
    )


def _stopping_the_script(row: Figures) -> str:
    marks = [mark for origin, mark in _MARKING_AUTOMATIC.items() if row[f"machine_in_{origin}"]]
    return (
        'Find what answers, such as a script or a client\'s "always allow" mode, and turn it off or, if it is meant '
        f"to, {' and '.join(marks)}."
    )


def _rarely_approved(case: Case) -> Words:
    return Words(
        case.say(
            f"Only {case.of('approved', 'rated', 'decision')} were approved unchanged. "
            "The answers have probably been misread, so they clear nobody."
        ),
        CHECK_THE_ANSWERS,
        COUNTS["pushbacks"],
        innocent_explanations=("The agent's requests here may really be that poor, or be drafts that people edit.",),
    )


def _unanswered(case: Case) -> Words:
    closed = case["unanswered"] + case["rated"] + case["unknown"]
    return Words(
        case.say(
            f"{case['unanswered']:,} of {counted(closed, 'request')} ({percent(case['unanswered'] / closed)}) "
            "expired or were abandoned with no answer."
        ),
        "Check that requests reach someone on duty, and what happens to the action when nobody answers.",
        COUNTS["unanswered"],
        innocent_explanations=("People may refuse by letting a request lapse.",),
    )


def _gate_silent(case: Case) -> Words:
    made = f"People made {counted(case['decisions'], 'decision')}"
    if case["taken_over"]:
        return Words(
            f"{made} and rules or bots made {case['automatic']:,}. Earlier, people decided here.",
            "Confirm that automating this gate was approved, and by whom.",
            COUNTS["automatic"],
        )
    return Words(
        f"{made}, where the months before would give about {case['expected']:,.0f}.",
        "Check that the action is still gated, and that its records still reach the sources.",
        COUNTS["requests"],
        innocent_explanations=("The action may be retired or renamed, or come only at certain times of the month.",),
        # Silence can only be seen against the records that the gate used to have.
        cites_in=case.period.trailing(case.period.days + RECENT_DAYS),
    )


WORDS: dict[str, Callable[[Case], Words]] = {
    "too_fast": _too_fast,
    "machine_speed": _machine_speed,
    "pushback_lost": _pushback_lost,
    "approval_rate": _approval_rate,
    "time_collapse": _time_collapse,
    "no_slow_reviews": _no_slow_reviews,
    "gate_silent": _gate_silent,
    "rarely_approved": _rarely_approved,
    "unanswered": _unanswered,
    "concentration": _concentration,
}
