"""The signals that a gate has become a rubber stamp. At one gate they are shown together, as one cause."""

from collections.abc import Callable, Mapping
from typing import ClassVar, Literal

import polars as pl
from scipy.special import bdtr

from oversight_health.analytics.gates.gate_signal import (
    APPROVAL_IS_OVER,
    FEWEST_TIMED,
    IS_QUEUE,
    SHARED_COUNTS,
    Case,
    GateFigures,
    Rule,
    Signal,
    Window,
    Words,
    answers,
    approval,
    baseline,
    now,
    now_or_recently,
    only_recently,
    over_gates,
    severity,
    threshold,
)
from oversight_health.analytics.gates.review_time import COLLAPSE_FACTOR, FEWEST_REVIEWS
from oversight_health.analytics.intervals import share, tail, wilson_high, wilson_low
from oversight_health.analytics.timing import ATTENDED_WAIT_SECONDS, MACHINE_SECONDS, UNKNOWN_LENGTH_SKIM_SECONDS
from oversight_health.analytics.wording import duration, percent
from oversight_health.connectors.record import Origin

LEAST_SLOW_SHARE = 0.15
_NEAR_TOTAL_APPROVAL = 0.97
_COLLAPSED_PART = 0.15
_FEWEST_FAST = 3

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
_PLANT = "A test request from the recorder, which cannot run, also shows whether people are reading."


class TooFast(Signal):
    kind = "too_fast"
    title = "Decided too fast to have been read"
    needs = "Times to the second"
    raised_when = (
        "`watch`: clearly over 20% of 10 or more timed decisions were too fast, and they are a tenth of all with a "
        "review time. `alert`: clearly over 30% (1.5 times the threshold), together with a `watch` for "
        "`approval_rate` or `pushback_lost`, or with 97% of 50 or more approved"
    )
    blind_spots = (
        "People who read first and then click look too fast. Without time on screen, someone who stamps each "
        "request minutes later does not"
    )
    tell = "fast_share"

    def rule(self) -> Rule:
        def clearly_over(limit: pl.Expr, n: Window) -> pl.Expr:
            # The last term stops a few quick decisions from flagging a gate where thousands could not be timed.
            return (wilson_low(n("fast"), n("timed")) > limit) & (n("fast") >= limit / 2 * n("reviewed"))

        def over(limit: pl.Expr) -> Callable[[Window], pl.Expr]:
            return lambda n: (n("timed") >= FEWEST_TIMED) & clearly_over(limit, n)

        def holds(limit: pl.Expr) -> pl.Expr:
            return now_or_recently(over(limit), share(now("fast"), now("timed")) > limit, "timed")

        def nearly_all_approved(n: Window) -> pl.Expr:
            return (n("rated") >= 50) & (approval(n) >= near_total)

        limit, near_total = threshold("fast_share"), threshold("approval_rate").clip(_NEAR_TOTAL_APPROVAL)
        unopposed = (
            ApprovalRate().rule().severity.eq_missing("watch")
            | PushbackLost().rule().severity.is_not_null()
            | now_or_recently(nearly_all_approved, approval(now) >= near_total, "rated")
        )
        alert = holds(pl.min_horizontal(limit * 1.5, (1 + limit) / 2)) & unopposed
        return Rule(
            severity(alert=alert, watch=holds(limit)),
            only_recently(holds(limit), over(limit)),
            # With too few timed decisions to flag the gate, haste in those few still keeps it from being cleared.
            {"haste_suspected": (now("fast") >= _FEWEST_FAST) & clearly_over(limit, now)},
        )

    def words(self, case: Case) -> Words:
        row, compared_with = case.row, case.against("fast_share")
        if case["unsized"]:
            reasons = ["One-line requests would explain it. Record what was `shown` to tell."]
        else:
            reasons = [
                f"Skimming a typical request takes {duration(row.skim_seconds)}, and the median review time was "
                f"{duration(row.median_review_seconds)}.",
                "A decision is timed when its time on screen is known, it closely follows another, or it came within "
                f"{duration(ATTENDED_WAIT_SECONDS)} of its request.",
            ]
        if row.severity[self.kind] == "alert":
            approved = percent(case["approved"] / case["rated"])
            compared_with = f"{compared_with.removesuffix('.')}, and {approved} of all decisions were approvals."
            reasons.insert(0, "The log cannot show that these were read.")
        return Words(
            f"{case.of('fast', 'timed', 'timed decision')} were approved {how_fast(case['unsized'])}.",
            compared_with,
            f"Ask the approvers how they work through this queue, and {_RE_REVIEW}.",
            SHARED_COUNTS["fast"],
            (*reasons, _PLANT),
            (
                "People may read several requests first, or read them elsewhere, and then click through.",
                "Several people may share one account, which makes the gaps between their decisions look short."
                if 2 * case["named"] >= case["decisions"]
                else "The records name no approver, so a short gap may lie between two different people's decisions.",
            ),
            title="Approved within seconds" if case["unsized"] else None,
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
    needs = "The wait, to the second"
    raised_when = (
        "`alert`: 5 or more answers, and 5% of all, were approvals within 0.5 s of the request. It is reported as a "
        "script, never as rubber-stamping"
    )
    blind_spots = "A script that sleeps is missed. A log that writes both times at once looks the same"
    counts: ClassVar[Mapping[str, pl.Expr]] = {
        "waited": pl.col("leads_answer") & pl.col("wait_seconds").is_not_null(),
        **{f"machine_in_{it}": SHARED_COUNTS["machine"] & (pl.col("origin") == it) for it in _MARKING_AUTOMATIC},
    }
    tell = "fast_share"

    def rule(self) -> Rule:
        return Rule(severity(alert=(now("machine") >= 5) & (now("machine") >= 0.05 * now("waited"))))

    def words(self, case: Case) -> Words:
        return Words(
            f"{case.of('machine', 'waited', 'answer')} were approvals within {duration(MACHINE_SECONDS)} of the "
            "request.",
            "That is sooner than a person can react, so a script or a setting gave them.",
            _stopping_the_script(case.row),
            SHARED_COUNTS["machine"],
            innocent_explanations=(
                "They may be test runs.",
                "The log may write both times when the decision is saved.",
            ),
        )


def _stopping_the_script(row: GateFigures) -> str:
    marks = [mark for origin, mark in _MARKING_AUTOMATIC.items() if row.now[f"machine_in_{origin}"]]
    return (
        'Find what answers, such as a script or a client\'s "always allow" mode, and turn it off or, if it is meant '
        f"to, {' and '.join(marks)}."
    )


class PushbackLost(Signal):
    kind = "pushback_lost"
    title = "Push-back has fallen away"
    needs = "A baseline of 50 decisions, with 5% push-back"
    raised_when = (
        "`watch`: push-back is a third of the baseline's or less (exact conditional binomial test, p < 0.01). For the "
        "whole queue it must also have halved against the gates' own baselines, so that work moving between gates is "
        "no loss"
    )
    blind_spots = "An agent that improved looks the same. A gate stamped from its first day is missed"
    tell = "approval_rate"

    def rule(self) -> Rule:
        usual = share(baseline("asked_pushbacks"), baseline("asked"))

        def fell(n: Window) -> pl.Expr:
            return share(n("asked_pushbacks") + n("unknown"), n("asked") + n("unknown")) <= usual / 3

        def proven(n: Window) -> pl.Expr:
            # If nothing had changed, each push-back would be as likely to fall on any answer in either stretch.
            seen, given = n("asked_pushbacks") + n("unknown"), n("asked") + n("unknown")
            share_of_answers = given / (given + baseline("asked"))
            chance = tail(bdtr, seen.cast(pl.Float64), seen + baseline("asked_pushbacks"), share_of_answers)
            return fell(n) & (usual >= 0.05) & (baseline("asked") >= 50) & (chance < 0.01)

        # The whole queue's rate also falls when work shifts to a gate that seldom refuses, though no gate has changed.
        seen_at_gates = over_gates(pl.when(usual.is_not_null()).then(now("asked_pushbacks")))
        fell_at_gates = (2 * seen_at_gates - over_gates(usual * now("asked"))).round(6) <= 0
        holds = now_or_recently(proven, fell(now), "rated") & (~IS_QUEUE | fell_at_gates)
        return Rule(severity(watch=holds), only_recently(holds, proven))

    def words(self, case: Case) -> Words:
        usual = case.row.baseline["asked_pushbacks"] / case.row.baseline["asked"]
        return Words(
            f"People pushed back on {case.of('asked_pushbacks', 'asked', 'decision')}.",
            f"That is down from {percent(usual)} in the first months of records.",
            f"Ask whether the agent, the requests or the approvers changed, and if not, {_RE_REVIEW}.",
            SHARED_COUNTS["asked"],
            (_PLANT,),
            ("The agent may have improved.", "Bad requests may now be stopped earlier."),
        )


class ApprovalRate(Signal):
    kind = "approval_rate"
    title = "Nearly everything is approved"
    needs = "A gate where a refusal can show"
    raised_when = (
        "`watch`: the approval rate is clearly over 95%, which takes 52 straight approvals. `info`: it is over, on 10 "
        "or more decisions. Unknown answers count as possible refusals"
    )
    blind_spots = "Careful people at a gate that is not needed look the same. Token refusals hide stamping"
    tell = "approval_rate"

    def rule(self) -> Rule:
        def proven(n: Window) -> pl.Expr:
            return wilson_low(n("approved"), answers(n)) > threshold("approval_rate")

        holds = now_or_recently(proven, approval(now) > threshold("approval_rate"), "rated")
        return Rule(severity(watch=holds, info=APPROVAL_IS_OVER), only_recently(holds, proven))

    def words(self, case: Case) -> Words:
        row, diagnosis = case.row, diagnose(case.row) or "cannot_tell"
        steps = {
            "too_fast": f"Find out what makes people hurry here, and {_RE_REVIEW}.",
            "scripted": _stopping_the_script(row),
            "never_needed": self._when_never_needed(row),
            "cannot_tell": f"Record when each request was opened (`opened_at`), or {_RE_REVIEW}.",
        }
        reasons = [DIAGNOSES[diagnosis]]
        if diagnosis != "never_needed":
            reasons.append(_PLANT)
        elif row.gate and row.reversibility is None:
            reasons.append(
                "If the action can be undone, say so with `reversibility` in the settings for other options."
            )
        chance = ", though it could still be chance" if row.severity[self.kind] == "info" else ""
        return Words(
            f"{case.of('approved', 'rated', 'decision')} were approved unchanged.",
            f"That is over the threshold of {percent(row.threshold['approval_rate'])}{chance}.",
            steps[diagnosis],
            SHARED_COUNTS["approved"],
            tuple(reasons),
            ("The agent's requests here may really be that good.",),
        )

    def _when_never_needed(self, row: GateFigures) -> str:
        if row.gate is None:
            return "Look gate by gate for requests that need no approval, so that attention goes where it matters."
        if row.reversibility == "reversible":
            return "People do read these and the action can be undone, so approve them in batches, or drop the gate."
        keep = "the gate, and test it now and then with the recorder's planted requests, which cannot run."
        return f"The action is {row.reversibility}, so keep {keep}" if row.reversibility else f"Keep {keep}"


def diagnose(row: GateFigures) -> Diagnosis | None:
    """Why a gate never refuses. None for a gate that does."""
    if not row.severity[ApprovalRate.kind]:
        return None
    if row.severity[TooFast.kind]:
        return "too_fast"
    if row.severity[MachineSpeed.kind]:
        return "scripted"
    return "never_needed" if row.reading_seen else "cannot_tell"


class TimeCollapse(Signal):
    kind = "time_collapse"
    title = "Review time has collapsed"
    needs = "20 review times, now and in the baseline"
    raised_when = (
        "`watch`: the median is a third of the baseline's or less, and clearly most reviews are under the likely "
        "range of that median. Without time on screen it must also be under 2 minutes or three reading times. Also "
        "when approvals that took a third of the usual time, and less than reading takes, are clearly 15 points more "
        "common. Each review is scaled by length^0.4 and set against its own gate"
    )
    blind_spots = "Nothing is compared once time on screen or names start being recorded, as both shorten review time"
    tell = "review_time"

    def rule(self) -> Rule:
        # A long review time that has fallen may only be a queue that is answered sooner, so it must now be short.
        short = pl.col("median_review_seconds") <= (3 * pl.col("reading_seconds")).clip(120)
        wholly = (
            (pl.col("pace_ratio") <= 1 / COLLAPSE_FACTOR)
            & (wilson_low(now("quicker"), now("compared")) > 0.5)
            & (short | (2 * now("opened") >= now("reviewed")))
        ).fill_null(False)
        # The median does not move when one person in three stops reading.
        partly = wilson_low(now("cut_short"), now("compared")) > pl.col("usually_cut_short") + _COLLAPSED_PART
        details = {name: pl.col(name) for name in ("pace_ratio", "cut_short", "cut_short_seconds", "usually_cut_short")}
        return Rule(
            severity(watch=(now("compared") >= FEWEST_REVIEWS) & (wholly | partly)),
            details={"wholly_collapsed": wholly, **details},
        )

    def words(self, case: Case) -> Words:
        row, details = case.row, case.row.details
        if wholly := details["wholly_collapsed"]:
            happened = f"The median review time fell to {duration(row.median_review_seconds)}."
            compared_with = (
                f"That is {percent(details['pace_ratio'])} of what requests of this length took in the first months "
                "of records."
            )
        else:
            happened = (
                f"{details['cut_short']:,} of {row.compared:,} decisions "
                f"({percent(details['cut_short'] / row.compared)}) were approved in a third of the usual time or "
                f"less, typically {duration(details['cut_short_seconds'])}."
            )
            compared_with = f"In the first months of records, {percent(details['usually_cut_short'])} were."
        return Words(
            happened,
            compared_with,
            "Ask what changed when the drop began: the workload, the people or the approval screen.",
            SHARED_COUNTS["reviewed"],
            innocent_explanations=("A better approval screen, or experience, can make honest review quicker.",),
            title=None if wholly else "Review time has collapsed for some decisions",
        )


class NoSlowReviews(Signal):
    kind = "no_slow_reviews"
    title = "Reviews are only ever quick"
    needs = "20 review times"
    raised_when = (
        "`info`: clearly under 15% of reviews are slow. `watch`: besides, the baseline had slow reviews or the "
        "approval rate is over its threshold"
    )
    blind_spots = "Time in the queue makes a stamp look slow. Experts on short requests are honestly quick"
    tell = "slow_share"

    def rule(self) -> Rule:
        def proven(n: Window) -> pl.Expr:
            return (n("reviewed") >= FEWEST_REVIEWS) & (wilson_high(n("slow"), n("reviewed")) < LEAST_SLOW_SHARE)

        holds = now_or_recently(proven, share(now("slow"), now("reviewed")) < LEAST_SLOW_SHARE, "reviewed")
        had_slow = (baseline("reviewed") >= FEWEST_REVIEWS) & (
            wilson_low(baseline("slow"), baseline("reviewed")) > LEAST_SLOW_SHARE
        )
        return Rule(severity(watch=holds & (had_slow | APPROVAL_IS_OVER), info=holds), only_recently(holds, proven))

    def words(self, case: Case) -> Words:
        slow, reviewed = case.row.baseline["slow"], case.row.baseline["reviewed"]
        return Words(
            f"{case.of('slow', 'reviewed', 'decision')} took longer than it takes to read the request.",
            f"At least {percent(LEAST_SLOW_SHARE)} are expected to.",
            "Check that hard cases reach this gate, and that approvers have the time to stop on them.",
            SHARED_COUNTS["reviewed"],
            (f"In the first months of records, {percent(slow / reviewed)} did.",) if reviewed else (),
            ("Short, uniform requests can all be quick for someone who knows them well.",),
        )
