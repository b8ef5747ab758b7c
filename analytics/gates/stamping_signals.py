"""The signals that a gate has become a rubber stamp. At one gate they are shown together, as one cause."""

from collections.abc import Mapping
from typing import ClassVar, Literal

import polars as pl
from scipy.special import bdtr

from oversight_health.analytics.gates.gate_signal import (
    FEWEST_TIMED,
    SHARED_COUNTS,
    Counts,
    GateFigures,
    Raised,
    Signal,
)
from oversight_health.analytics.gates.review_time import COLLAPSE_FACTOR, FEWEST_REVIEWS
from oversight_health.analytics.intervals import wilson_range
from oversight_health.analytics.timing import ATTENDED_WAIT_SECONDS, MACHINE_SECONDS, UNKNOWN_LENGTH_SKIM_SECONDS
from oversight_health.analytics.wording import duration, percent
from oversight_health.connectors.record import Origin

LEAST_SLOW_SHARE = 0.15
_NEAR_TOTAL_APPROVAL = 0.97
_COLLAPSED_PART = 0.15
MOSTLY_TIMED = 0.75

Diagnosis = Literal["too_fast", "scripted", "never_needed", "cannot_tell"]
DIAGNOSES: dict[Diagnosis, str] = {
    "too_fast": "Many were approved within seconds.",
    "scripted": "A script seems to be answering.",
    "never_needed": "People had these requests on screen long enough to read them, so they may not need approval.",
    "cannot_tell": "The log cannot show whether these were read or only clicked through.",
}

_MARKING_AUTOMATIC: dict[Origin, str] = {
    "log": "mark its rows in the log's `automatic` column (or list its account under `bots`)",
    "checkpoints": 'have it add `"auto": true` to the answers it resumes with',
    "recorder": "have it pass `automatic=True` to the recorder",
}
_RE_REVIEW = "have a second person check a random sample of approvals"
_PLANT = (
    "Another way to see whether people read is to plant a known-bad request, which the recorder keeps from running."
)


class TooFast(Signal):
    kind = "too_fast"
    title = "Decided too fast to have been read"
    raised_when = (
        "A watch when clearly over 20% of 10 or more timed decisions were too fast. An alert when clearly over 30% "
        "were, and nearly everything is approved (97%, or an `approval_rate` watch) or push-back has fallen away"
    )
    blind_spots = (
        "People who read first and then click look too fast. Without time on screen, someone who stamps each request "
        "minutes later is missed"
    )
    tell = "fast_share"

    def judge(self, gate: GateFigures) -> Raised | None:
        limit = gate.threshold["fast_share"]
        if not (n := _fast_over(limit, gate)):
            return None
        is_alert = _fast_over(min(limit * 1.5, (1 + limit) / 2), gate) and _is_unopposed(gate)
        compared_with = gate.against("fast_share")
        if n["unsized"]:
            reasons = ["That would be time enough for one-line requests. Record what was `shown` to know their length."]
        else:
            reasons = [
                f"Skimming a typical request takes {duration(gate.skim_seconds)}, and the median review time was "
                f"{duration(gate.median_review_seconds)}.",
                "A decision is timed when its time on screen is known, it closely follows another, or it came within "
                f"{duration(ATTENDED_WAIT_SECONDS)} of its request.",
            ]
        if is_alert:
            approved = percent(n.share("approved", "rated"))
            compared_with = f"{compared_with.removesuffix('.')}, and {approved} of all decisions were approvals."
            reasons.insert(0, "The log cannot show that these were read.")
        return Raised(
            "alert" if is_alert else "watch",
            n,
            f"{n.of('fast', 'timed', 'timed decision')} were approved {how_fast(n['unsized'])}.",
            compared_with,
            f"Ask the approvers how they work through this queue, and {_RE_REVIEW}.",
            SHARED_COUNTS["fast"],
            tuple(filter(None, [*reasons, fast_among_all(n), _PLANT])),
            (
                "People may read several requests first, or read them elsewhere, and then click through.",
                "Several people may share one account, which makes the gaps between their decisions look short."
                if 2 * n["named"] >= n["decisions"]
                else "The records name no approver, so a short gap may lie between two different people's decisions.",
            ),
            title="Approved within seconds" if n["unsized"] else None,
        )


def is_clearly_fast(n: Counts, limit: float) -> bool:
    # The second test stops a few quick decisions from flagging a gate where thousands could not be timed.
    return n.low("fast", "timed") > limit and n["fast"] >= limit / 2 * n["reviewed"]


def _fast_over(limit: float, gate: GateFigures) -> Counts | None:
    return gate.proven(
        lambda n: n["timed"] >= FEWEST_TIMED and is_clearly_fast(n, limit),
        agrees=gate.now.share("fast", "timed") > limit,
        size="timed",
    )


def _is_unopposed(gate: GateFigures) -> bool:
    """Haste is an alert only where people have also all but stopped pushing back."""
    near_total = max(gate.threshold["approval_rate"], _NEAR_TOTAL_APPROVAL)
    nearly_all_approved = gate.proven(
        lambda n: n["rated"] >= 50 and n.share("approved", "answers") >= near_total,
        agrees=gate.now.share("approved", "answers") >= near_total,
        size="rated",
    )
    return bool(nearly_all_approved or _clearly_approving(gate) or _pushback_lost(gate))


def fast_among_all(n: Counts) -> str | None:
    """A long wait cannot be timed and a short one can, so the share among timed decisions overstates haste."""
    if not n["fast"] or n["timed"] >= MOSTLY_TIMED * n["reviewed"]:
        return None
    return (
        f"Quick decisions are the easiest to time, and only {n['timed']:,} of {n['reviewed']:,} could be. "
        f"Of all {n['reviewed']:,}, {percent(n.share('fast', 'reviewed'))} are known to have been this fast."
    )


def how_fast(unsized: int) -> str:
    """What can be said of fast decisions, of which `unsized` were on requests of unknown length."""
    if unsized:
        limit = duration(UNKNOWN_LENGTH_SKIM_SECONDS)
        return f"within seconds (under {limit} where the request's length is not recorded)"
    return "too fast to have been read"


class MachineSpeed(Signal):
    kind = "machine_speed"
    title = "Answered too fast to be a person"
    raised_when = (
        "An alert when at least 5 approvals, and 5% of all answers, came within half a second. This is reported as a "
        "script"
    )
    blind_spots = "A script that sleeps is missed. A log that writes both times at once looks the same"
    counts: ClassVar[Mapping[str, pl.Expr]] = {
        "waited": pl.col("leads_answer") & pl.col("wait_seconds").is_not_null(),
        **{f"machine_in_{it}": SHARED_COUNTS["machine"] & (pl.col("origin") == it) for it in _MARKING_AUTOMATIC},
    }
    tell = "fast_share"

    def judge(self, gate: GateFigures) -> Raised | None:
        if not _is_scripted(n := gate.now):
            return None
        return Raised(
            "alert",
            n,
            f"{n.of('machine', 'waited', 'answer')} were approvals within {duration(MACHINE_SECONDS)} of the request.",
            "That is sooner than a person can react, so a script or a setting gave them.",
            _stopping_the_script(n),
            SHARED_COUNTS["machine"],
            innocent_explanations=(
                "They may be test runs.",
                "The log may write both times when the decision is saved.",
            ),
        )


def _is_scripted(n: Counts) -> bool:
    return n["machine"] >= 5 and n["machine"] >= 0.05 * n["waited"]


def _stopping_the_script(n: Counts) -> str:
    marks = [mark for origin, mark in _MARKING_AUTOMATIC.items() if n[f"machine_in_{origin}"]]
    return (
        'Find what answers, such as a script or a client\'s "always allow" mode, and turn it off or, if it is meant '
        f"to, {' and '.join(marks)}."
    )


class PushbackLost(Signal):
    kind = "pushback_lost"
    title = "Push-back has fallen away"
    raised_when = (
        "A watch when push-back has fallen to a third of the baseline's, and chance would explain that less than once "
        "in 100. The baseline needs 50 decisions, with 5% push-back"
    )
    blind_spots = "An agent that improved looks the same. A gate stamped from its first day is missed"
    tell = "approval_rate"

    def judge(self, gate: GateFigures) -> Raised | None:
        if not (n := _pushback_lost(gate)):
            return None
        return Raised(
            "watch",
            n,
            f"People pushed back on {n.of('asked_pushbacks', 'asked', 'decision')}.",
            f"That is down from {percent(_usual_pushback(gate))} in the first months of records.",
            f"Ask whether the agent, the requests or the approvers changed, and if not, {_RE_REVIEW}.",
            SHARED_COUNTS["asked"],
            (_PLANT,),
            ("The agent may have improved.", "Bad requests may now be stopped earlier."),
        )


def _usual_pushback(gate: GateFigures) -> float:
    return gate.baseline.share("asked_pushbacks", "asked")


def _pushback_lost(gate: GateFigures) -> Counts | None:
    seen_then, given_then = gate.baseline["asked_pushbacks"], gate.baseline["asked"]
    if given_then < 50 or _usual_pushback(gate) < 0.05:
        return None
    # The whole queue's rate also falls when work shifts to a gate that seldom refuses, though no gate has changed.
    with_a_past = [it for it in gate.gates if it.baseline["asked"]]
    expected = sum(_usual_pushback(it) * it.now["asked"] for it in with_a_past)
    if 2 * sum(it.now["asked_pushbacks"] for it in with_a_past) > round(expected, 6):
        return None

    def seen_and_given(n: Counts) -> tuple[int, int]:
        return n["asked_pushbacks"] + n["unknown"], n["asked"] + n["unknown"]

    def fell_to_a_third(seen: int, given: int) -> bool:
        return given > 0 and 3 * seen * given_then <= seen_then * given

    def fell_beyond_chance(n: Counts) -> bool:
        seen, given = seen_and_given(n)
        # If nothing had changed, each push-back would be as likely to fall on any answer in either stretch.
        return fell_to_a_third(seen, given) and bool(bdtr(seen, seen + seen_then, given / (given + given_then)) < 0.01)

    return gate.proven(fell_beyond_chance, agrees=fell_to_a_third(*seen_and_given(gate.now)), size="rated")


class ApprovalRate(Signal):
    kind = "approval_rate"
    title = "Nearly everything is approved"
    raised_when = (
        "A watch when clearly over 95% are approved, which takes at least 52 decisions. A note when it could still be "
        "chance"
    )
    blind_spots = "Careful people at a gate that is not needed look the same. A few token refusals hide stamping"
    tell = "approval_rate"

    def judge(self, gate: GateFigures) -> Raised | None:
        if not (diagnosis := diagnose(gate)):
            return None
        proven = _clearly_approving(gate)
        n = proven or gate.now
        steps = {
            "too_fast": f"Find out what makes people hurry here, and {_RE_REVIEW}.",
            "scripted": _stopping_the_script(gate.now),
            "never_needed": self._when_never_needed(gate),
            "cannot_tell": f"Record when each request was opened (`opened_at`), or {_RE_REVIEW}.",
        }
        reasons = [DIAGNOSES[diagnosis]]
        if diagnosis != "never_needed":
            reasons.append(_PLANT)
        elif gate.gate and gate.demands.reversibility is None:
            reasons.append("If the action can be undone, set its `reversibility` in the settings to see other options.")
        chance = "" if proven else ", though it could still be chance"
        return Raised(
            "watch" if proven else "info",
            n,
            f"{n.of('approved', 'rated', 'decision')} were approved unchanged.",
            f"That is over the threshold of {percent(gate.threshold['approval_rate'])}{chance}.",
            steps[diagnosis],
            SHARED_COUNTS["approved"],
            tuple(reasons),
            ("The agent's requests here may really be that good.",),
        )

    def _when_never_needed(self, gate: GateFigures) -> str:
        if gate.gate is None:
            return "Look gate by gate for requests that need no approval, so that attention goes where it matters."
        if (stakes := gate.demands.reversibility) == "reversible":
            return "People do read these and the action can be undone, so approve them in batches, or drop the gate."
        keep = "the gate, and test it now and then with the recorder's planted requests, which cannot run."
        return f"The action is {stakes}, so keep {keep}" if stakes else f"Keep {keep}"


def _clearly_approving(gate: GateFigures) -> Counts | None:
    limit = gate.threshold["approval_rate"]
    return gate.proven(
        lambda n: n.low("approved", "answers") > limit,
        agrees=gate.now.share("approved", "answers") > limit,
        size="rated",
    )


def diagnose(gate: GateFigures) -> Diagnosis | None:
    """Why a gate never refuses. None for a gate that does."""
    if not (gate.approval_is_over or _clearly_approving(gate)):
        return None
    if _fast_over(gate.threshold["fast_share"], gate):
        return "too_fast"
    if _is_scripted(gate.now):
        return "scripted"
    return "never_needed" if gate.reading_seen else "cannot_tell"


class TimeCollapse(Signal):
    kind = "time_collapse"
    title = "Review time has collapsed"
    raised_when = (
        "A watch when the median review has fallen to a third of the baseline's, or approvals that short have clearly "
        "risen by 15 points. It takes 20 reviews, and allows for each request's length"
    )
    blind_spots = "Nothing is compared once time on screen or names start being recorded, as both shorten review time"
    tell = "review_time"

    def judge(self, gate: GateFigures) -> Raised | None:
        if not (extent := collapse(gate)):
            return None
        if extent == "whole":
            happened = f"The median review time fell to {duration(gate.median_review_seconds)}."
            compared_with = (
                f"That is {percent(gate.pace_ratio)} of what requests of this length took in the first months "
                "of records."
            )
        else:
            happened = (
                f"{gate.cut_short:,} of {gate.compared:,} decisions ({percent(gate.cut_short / gate.compared)}) were "
                f"approved in a third of the usual time or less, typically {duration(gate.cut_short_seconds)}."
            )
            compared_with = f"In the first months of records, {percent(gate.usually_cut_short)} were."
        return Raised(
            "watch",
            gate.now,
            happened,
            compared_with,
            "Ask what changed when the drop began: the workload, the people or the approval screen.",
            SHARED_COUNTS["reviewed"],
            innocent_explanations=("A better approval screen, or experience, can make honest review quicker.",),
            title=None if extent == "whole" else "Review time has collapsed for some decisions",
        )


def collapse(gate: GateFigures) -> Literal["whole", "part"] | None:
    """Whether review time has collapsed for most decisions, or for a large part of them."""
    if gate.compared < FEWEST_REVIEWS or gate.pace_ratio is None or gate.usually_cut_short is None:
        return None
    most_are_quicker = gate.pace_ratio <= 1 / COLLAPSE_FACTOR and wilson_range(gate.quicker, gate.compared)[0] > 0.5
    # A long review time that has fallen may only be a queue that is answered sooner, so it must now be short.
    is_short = (gate.median_review_seconds or 0) <= max(3 * (gate.reading_seconds or 0), 120)
    if most_are_quicker and (is_short or 2 * gate.now["opened"] >= gate.now["reviewed"]):
        return "whole"
    # The median does not move when one person in three stops reading.
    return "part" if wilson_range(gate.cut_short, gate.compared)[0] > gate.usually_cut_short + _COLLAPSED_PART else None


class NoSlowReviews(Signal):
    kind = "no_slow_reviews"
    title = "Reviews are only ever quick"
    raised_when = (
        "A note when clearly under 15% of 20 or more reviews are slow. A watch if the baseline had slow reviews, or "
        "the approval rate is over its threshold"
    )
    blind_spots = "Time in the queue makes a stamp look slow. Experts can be quick on short requests"
    tell = "slow_share"

    def judge(self, gate: GateFigures) -> Raised | None:
        n = gate.proven(
            lambda n: n["reviewed"] >= FEWEST_REVIEWS and n.high("slow", "reviewed") < LEAST_SLOW_SHARE,
            agrees=gate.now.share("slow", "reviewed") < LEAST_SLOW_SHARE,
            size="reviewed",
        )
        if not n:
            return None
        then = gate.baseline
        had_slow = then["reviewed"] >= FEWEST_REVIEWS and then.low("slow", "reviewed") > LEAST_SLOW_SHARE
        earlier = then["reviewed"] and f"In the first months of records, {percent(then.share('slow', 'reviewed'))} did."
        return Raised(
            "watch" if had_slow or gate.approval_is_over else "info",
            n,
            f"Only {n.of('slow', 'reviewed', 'decision')} took longer than it takes to read the request.",
            f"Where people review with care, at least {percent(LEAST_SLOW_SHARE)} do.",
            "Check that hard cases reach this gate, and that approvers have the time to stop on them.",
            SHARED_COUNTS["reviewed"],
            (earlier,) if earlier else (),
            ("Short, uniform requests can all be quick for someone who knows them well.",),
        )
