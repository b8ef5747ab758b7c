"""Second reviews settle the cases of people on watch or alert. They never put anyone else in doubt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl
from scipy.special import bdtrc, pdtr

from oversight_health.analytics.findings import RANK, Finding
from oversight_health.analytics.people.approver_verdicts import ApproverVerdict, PeopleJudgement
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.spot_checks.second_reviews import SpotCheckMeasures
from oversight_health.analytics.wording import counted

OBJECTS, AGREES = "second_review_objects", "second_review_agrees"
IN_DOUBT = ("alert", "watch")
# How the reason begins that a second review adds to a person's verdict.
SECOND_REVIEW = "A second reviewer would not have given"

# How seldom a careful person would draw so many objections, before a watch becomes an alert.
ALERT_LEVEL = 0.05
# How seldom someone who does not read would draw so few, before they are cleared. An alert rests on more evidence.
CLEAR_LEVELS = {"watch": 0.05, "alert": 0.001}

_TALK = "Go through the second reviewer's objections with them, and ask what they had in front of them."
_FEWEST_OBJECTIONS = 3
_FEWEST_REVIEWS = 10
_FEWEST_TO_COMPARE = 20
# A gate's rate of push-back leans on the whole queue's, as if that were this many more of its decisions.
_LEANING = 10

col = pl.col


@dataclass(frozen=True)
class _Tally:
    reviewed: int = 0
    objected: int = 0
    if_unread: float = 0
    """How many of these requests careful approvers would have pushed back on, going by their gates."""
    missed: float = 0
    """How many of those the reviewers would have stopped. One who is not known to stop any counts for none."""
    corrected: int = 0
    """A corrected verdict is not blind: it is no objection when accusing someone, and is one when clearing them."""


@dataclass(frozen=True)
class _Case:
    verdict: ApproverVerdict
    finding: Finding | None


def settle(
    people: PeopleJudgement, windows: Mapping[str, Sequence[Period]], measures: SpotCheckMeasures, scope: Scope
) -> PeopleJudgement:
    """`windows` are the stretches on which each period's people were judged."""
    if not measures.approvals["objects"].count():
        return people
    found = {(finding.period, finding.approver): finding for finding in people.findings}
    cases: dict[str, dict[str, _Case]] = {}
    for label, verdicts in people.approvers.items():
        doubted = [verdict for verdict in verdicts if verdict.status in IN_DOUBT]
        names = [verdict.approver for verdict in doubted]
        tallies = {window: _tallies(window, names, measures, scope) for window in {it.judged_on for it in doubted}}
        cases[label] = {
            it.approver: _settled(_Case(it, found.get((label, it.approver))), tallies[it.judged_on]) for it in doubted
        }
    approvers, findings = {}, []
    for label, verdicts in people.approvers.items():
        as_judged = (_Case(verdict, found.get((label, verdict.approver))) for verdict in verdicts)
        final = [_over_its_months(case, label, windows[label], cases) for case in as_judged]
        ranked = sorted(final, key=lambda case: (RANK[case.verdict.status], case.verdict.approver))
        approvers[label] = tuple(case.verdict for case in ranked)
        findings += [case.finding for case in final if case.finding]
    return PeopleJudgement(approvers, tuple(findings))


def _tallies(
    window: Period, doubted: Sequence[str], measures: SpotCheckMeasures, scope: Scope
) -> dict[str | None, _Tally]:
    """By person in doubt. Under None is the yardstick: everybody else's approvals in the random part."""
    reviewed = rows_in(measures.approvals, window).drop_nulls("objects")
    if reviewed.is_empty():
        return {}
    is_doubted = col("approver").is_in(doubted).fill_null(False)
    rated = rows_in(scope.decisions, window).select("gate", "approver", "pushback", "rated").filter("rated")
    careful = rated.filter(~is_doubted)
    standard = careful if careful.height >= _FEWEST_TO_COMPARE else rated
    usual = standard["pushback"].sum() / max(standard.height, 1)
    rates = standard.group_by("gate").agg(rate=(col("pushback").sum() + _LEANING * usual) / (pl.len() + _LEANING))
    rate, stops = col("rate").fill_null(usual), col("upheld") / col("refusals")
    tallies = (
        reviewed.filter(is_doubted | (col("part") == "random"))
        .join(rates, on="gate", how="left", maintain_order="left")
        .join(measures.reviewers, on=["draw", "reviewer"], maintain_order="left")
        .group_by(who=pl.when(is_doubted).then("approver"))
        .agg(
            reviewed=pl.len(),
            objected=(col("objects") & col("blind_verdict").is_null()).sum(),
            if_unread=rate.sum().round(6),
            missed=(rate * stops).filter("tested").sum().round(6),
            corrected=col("blind_verdict").count(),
        )
    )
    return {who: _Tally(*counts) for who, *counts in tallies.iter_rows()}


def _settled(case: _Case, tallies: Mapping[str | None, _Tally]) -> _Case:
    verdict, finding = case.verdict, case.finding
    own, others = tallies.get(verdict.approver), tallies.get(None, _Tally())
    if not own or not finding:
        return case
    seen = f"{SECOND_REVIEW} {own.objected:,} of {counted(own.reviewed, 'approval')} of theirs"
    against = f"{seen}, against {others.objected:,} of {others.reviewed:,} by colleagues" if others.reviewed else seen
    if own.corrected:
        against += f" (leaving aside {counted(own.corrected, 'verdict')} changed after the result was shown)"
    if _stands_out(own, others):
        if verdict.status == "alert":
            return _with_reason(verdict, replace(finding, next_step=_TALK), f"{against}, which bears out the alert.")
        speed, pushback = verdict.reasons[:2]
        reasons = (speed, pushback, f"{against}, which is more than careful people's disagreement explains.")
        explanations = ("They may get harder requests than colleagues, or know things that the requests do not show.",)
        return _Case(
            replace(verdict, status="alert", rule=OBJECTS, reasons=reasons, innocent_explanations=explanations),
            replace(
                finding,
                severity="alert",
                rule=OBJECTS,
                title="Approvals that a second reviewer would not have given",
                message=f"{pushback if finding.rule == 'little_pushback' else speed} {against}.",
                next_step=_TALK,
                reasons=reasons,
                innocent_explanations=explanations,
            ),
        )
    if _is_careful(own, others, CLEAR_LEVELS[verdict.status]):
        why = f"{seen}. Had they not read them, it would have been about {own.missed:.0f}, so they are cleared."
        cleared = replace(verdict, status="clear", rule=AGREES, innocent_explanations=(), onset=None)
        return _Case(replace(cleared, reasons=(why, *verdict.reasons[:2])), None)
    lack = (
        "" if others.reviewed >= _FEWEST_TO_COMPARE else " Too few of colleagues' approvals were reviewed to compare."
    )
    return _with_reason(verdict, finding, f"{against}, which does not settle it either way.{lack}")


def _with_reason(verdict: ApproverVerdict, finding: Finding, reason: str) -> _Case:
    return _Case(
        replace(verdict, reasons=(*verdict.reasons, reason)), replace(finding, reasons=(*finding.reasons, reason))
    )


def _stands_out(own: _Tally, others: _Tally) -> bool:
    """If they were as careful as the others, each objection would fall on them in proportion to their part of the
    reviews. That test allows for the yardstick being a sample too."""
    if own.objected < _FEWEST_OBJECTIONS or others.reviewed < _FEWEST_TO_COMPARE:
        return False
    # Where their gates draw more push-back than the others', so will their approvals.
    by_gates = own.if_unread / (own.if_unread + others.if_unread) if own.if_unread else 0
    part = max(own.reviewed / (own.reviewed + others.reviewed), by_gates)
    # With such small counts the plain tail is far stricter than its level, so the count seen is weighed by half.
    tails = bdtrc([own.objected - 1, own.objected], own.objected + others.objected + others.corrected, part)
    return bool(tails.mean() < ALERT_LEVEL)


def _is_careful(own: _Tally, others: _Tally, level: float) -> bool:
    usual = own.reviewed * others.objected / max(others.reviewed, 1)
    is_usual = own.objected + own.corrected <= usual + usual**0.5
    return own.reviewed >= _FEWEST_REVIEWS and is_usual and bool(pdtr(own.objected + own.corrected, own.missed) < level)


def _over_its_months(
    before: _Case, label: str, windows: Sequence[Period], cases: Mapping[str, Mapping[str, _Case]]
) -> _Case:
    """A long period has the status of its worst month, and settling can change which month that is."""
    verdict, name = before.verdict, before.verdict.approver
    if not (case := cases[label].get(name)):
        return before
    others = [window.label for window in windows if window != verdict.judged_on]
    if case.verdict.status == "clear" and any(other not in cases for other in others):
        # Part of the period has no verdict of its own, and could hide a second doubt.
        return before
    months = [month for other in others if (month := cases.get(other, {}).get(name))]
    worst = min([case, *months], key=lambda it: RANK[it.verdict.status])
    said = ("status", "rule", "reasons", "innocent_explanations", "onset", "judged_on")
    return _Case(
        replace(verdict, **{field: getattr(worst.verdict, field) for field in said}),
        worst.finding and replace(worst.finding, period=label),
    )
