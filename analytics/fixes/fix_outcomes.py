"""Whether a fix worked, judged on the decisions made after it."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

import polars as pl

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.causes import KINDS
from oversight_health.analytics.controls.coverage import CONTROLS, EVENT_KINDS
from oversight_health.analytics.findings import BAD_APPROVAL, Finding, Identity
from oversight_health.analytics.fixes.gauges import GAUGES, Gauge, gauge_of
from oversight_health.analytics.fixes.levels import Level
from oversight_health.analytics.gates.gate_rules import SIGNALS
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import day_name, percent
from oversight_health.connectors.record import RECORD_TIME

Result = Literal["held", "failed", "too_early"]

FEWEST_TO_HOLD = 30
_FEWEST_TO_FAIL = 10
_DAYS_BEFORE = 30
_RESULTS: dict[Result, str] = {
    "held": "The fix held",
    "failed": "The fix failed",
    "too_early": "It is too early to tell",
}


@dataclass(frozen=True)
class FixOutcome:
    result: Result
    why: str
    figure: str
    before: Level
    after: Level

    @property
    def sentence(self) -> str:
        figures = f" {self.figure}: {self.before} before, and {self.after} since." if self.figure else ""
        return f"{_RESULTS[self.result]}: {self.why}.{figures}"


def fix_outcome(identity: Identity, found_in: Period, fixed_at: datetime, assessment: Assessment) -> FixOutcome:
    """Test a fix of what was found in a period. The assessment's months must reach to its `as_of`."""
    gauge, today = gauge_of(identity, assessment), assessment.measures.scope.today
    day = fixed_at.astimezone(ZoneInfo(assessment.policy.timezone)).date()
    lead_up = found_in if found_in.first < day else Period.between(day, day).trailing(_DAYS_BEFORE)
    before = gauge.level(assessment, identity, lead_up, lambda time: time <= fixed_at)
    days_since = Period.between(day, max(day, today))
    after = gauge.level(assessment, identity, days_since, lambda time: time > fixed_at)
    since = (
        rows_in(assessment.records, days_since).select(pl.col("record_id").filter(fixed_at < RECORD_TIME)).to_series()
    )
    # A person can be flagged on other evidence than this figure, and then its limit says nothing.
    limit = gauge.limit if gauge.limit is not None and (before.value > gauge.limit or not before.total) else None
    months = [month for month in assessment.months if month.period.first >= day]
    result: Result
    if identity.kind in EVENT_KINDS and after.count:
        result, why = "failed", "it has happened again"
    elif again := next((month for month in months if _is_found_again(identity, month, since, limit)), None):
        result, why = "failed", f"it was found again in {again.period.title}"
    elif identity.kind not in (*KINDS, *GAUGES):
        return FixOutcome("too_early", "no figure follows this, so close it once you are satisfied", "", before, after)
    elif identity.kind not in KINDS:
        result, why = _of_a_change(identity, before, after, gauge.limit, months)
    elif identity.kind in CONTROLS or identity.kind == BAD_APPROVAL:
        result, why = ("held", "it has not happened again") if after.total >= FEWEST_TO_HOLD else _too_few(after)
    elif limit is not None and (after.value > limit or after.likely_range[1] <= limit):
        result, why = _against(limit, after)
    elif clean := next((month for month in months if _is_clean(identity, month, gauge, assessment)), None):
        result, why = "held", f"it was not found in {clean.period.title}"
    elif limit is not None:
        result, why = _against(limit, after)
    else:
        result, why = "too_early", f"that takes a whole month after {day_name(day)}, with enough records to judge"
    return FixOutcome(result, why, gauge.name, before, after)


def _of_a_change(
    identity: Identity, before: Level, after: Level, limit: float | None, months: list[PeriodVerdict]
) -> tuple[Result, str]:
    """An advised change has no finding that could go away, so it holds only if its own figure falls."""
    harm = Identity("rule_gone_bad", identity.gate)
    for month in months if identity.kind == "ask_when" else ():
        if any(finding.identity == harm for finding in month.findings):
            return "failed", f"in {month.period.title} the rule let through what people refuse"
    if limit is not None and after.total >= FEWEST_TO_HOLD and after.likely_range[0] > limit:
        return "failed", "people are still asked about what the rule would spare, so the agent may not have it"
    if not (any(month.is_complete for month in months) and before.total and after.total):
        return "too_early", "that takes decisions before it, and a whole month after it"
    if limit is not None:
        is_under = after.likely_range[1] <= limit
        return ("held", "the agent asks as the rule says") if is_under else ("too_early", "that takes more decisions")
    if after.is_clearly_under(before):
        return "held", "the figure has fallen"
    return (
        ("failed", "the figure has not fallen")
        if after.value >= before.value
        else ("too_early", "the fall may be chance")
    )


def _is_like(identity: Identity, finding: Finding) -> bool:
    """Someone who is now overloaded at another gate is still overloaded."""
    is_load = identity.kind == "overload" and identity.person
    return finding.identity.is_same_as(replace(identity, gate=finding.gate) if is_load else identity)


def _against(limit: float, after: Level) -> tuple[Result, str]:
    (low, high), threshold = after.likely_range, f"the threshold of {percent(limit)}"
    if after.total >= _FEWEST_TO_FAIL and low > limit:
        return "failed", f"the figure is still over {threshold}"
    if after.total >= FEWEST_TO_HOLD and high <= limit:
        return "held", f"the figure is now under {threshold}"
    if after.total >= FEWEST_TO_HOLD:
        return "too_early", f"the figure could still be on either side of {threshold}"
    return _too_few(after)


def _too_few(after: Level) -> tuple[Result, str]:
    return "too_early", f"that takes {FEWEST_TO_HOLD} records that could show it, and there are {after.total:,}"


def _is_found_again(identity: Identity, month: PeriodVerdict, since: pl.Series, limit: float | None) -> bool:
    """A small month's finding can rest on records from before the fix. Where the figure has a limit to be judged
    by, such a finding does not count."""
    return any(
        _is_like(identity, finding)
        # Where there is a limit, a note means that the figure is over it, but perhaps only by chance.
        and (finding.severity != "info" or limit is None)
        and ((limit is None and month.is_complete) or finding.record_ids.is_in(since.implode()).all())
        for finding in month.findings
    )


def _is_clean(identity: Identity, month: PeriodVerdict, gauge: Gauge, assessment: Assessment) -> bool:
    """A finding's absence counts only in a whole month in which it could have been raised."""
    level = gauge.level(assessment, identity, month.period)
    enough = (level.count if level.per_day else level.total) >= FEWEST_TO_HOLD
    if identity.kind == "rubber_stamping":
        enough &= any(it.approver == identity.person and it.status == "clear" for it in month.approvers)
    elif (signal := SIGNALS.get(identity.kind)) and signal.tell and (gate := month.gate(identity.gate)):
        enough &= gate.tells[signal.tell].status != "insufficient_data"
    return month.is_complete and enough and not any(_is_like(identity, it) for it in month.findings)
