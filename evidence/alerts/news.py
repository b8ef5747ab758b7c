"""What a destination has not been told yet. A finding counts as resolved only if there is data enough to show it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

from oversight_health.analytics.controls.coverage import CONTROL_KINDS
from oversight_health.analytics.findings import RANK, Severity
from oversight_health.analytics.gates.gate_signal import TellName
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import counted
from oversight_health.evidence.alerts.concerns import (
    FIX_FAILED,
    OVERDUE,
    SILENT,
    UNREADABLE,
    Concern,
    Raised,
    decisions_of,
)

Change = Literal["new", "worsened", "resolved", "dropped"]

UNNAMED = "one approver"

# The figure that must still be computable for a finding's absence to mean anything.
_TELLS: dict[str, TellName] = {
    "approval_rate": "approval_rate",
    "pushback_lost": "approval_rate",
    "too_fast": "fast_share",
    "machine_speed": "fast_share",
    "time_collapse": "review_time",
    "no_slow_reviews": "slow_share",
    "concentration": "top_approver_share",
}
_NO_EVIDENCE = "There is now too little data to judge this, so it may well be going on still."


@dataclass(frozen=True)
class Situation:
    raised: Sequence[Raised]
    sources: frozenset[str] = frozenset()
    """The names of what was read."""
    verdict: PeriodVerdict | None = None
    """On the window. None when nothing could be assessed."""
    records: pl.DataFrame = field(default_factory=pl.DataFrame)
    """The assessment's records."""
    actions: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema={"action_id": pl.String, "day": pl.Date}))
    """A finding cites an action that has no record by its own id."""

    def troubled(self, kind: str) -> set[str | None]:
        return {raised.concern.subject for raised in self.raised if raised.concern.kind == kind}


@dataclass(frozen=True)
class Notice:
    change: Change
    raised: Raised


@dataclass(frozen=True)
class News:
    notices: tuple[Notice, ...]
    eased: tuple[Concern, ...]
    """Less severe than when sent. They are remembered without a message, so that worsening again is news."""
    accepted: tuple[str, ...]
    """Ids to forget without a message, so that they are new again when the acceptance stops covering them."""


def news_since(told: Mapping[str, Concern], situation: Situation, min_severity: Severity) -> News:
    notices, eased, accepted = [], [], []
    for raised in situation.raised:
        now, before = raised.concern, told.get(raised.concern.id)
        if raised.accepted:
            accepted += [now.id] if before else []
        elif before is None:
            notices += [Notice("new", raised)] if RANK[now.severity] <= RANK[min_severity] else []
        elif RANK[now.severity] < RANK[before.severity]:
            notices.append(Notice("worsened", raised))
        elif more := len(now.record_ids - before.record_ids):
            reason = f"{counted(more, 'more record')} since the last message. {raised.reason}"
            notices.append(Notice("worsened", Raised(now, reason, raised.next_step)))
        elif now.severity != before.severity and not _in_doubt(before, situation):
            eased.append(now)
    standing = {raised.concern.id for raised in situation.raised}
    for concern in told.values():
        if concern.id not in standing and (ending := _ending(concern, situation)):
            # The name may be from before pseudonyms were turned on.
            if concern.approver and not (situation.records["approver"] == concern.approver).any():
                concern = concern.model_copy(update={"approver": UNNAMED})
            notices.append(Notice(ending[0], Raised(concern, ending[1])))
    return News(tuple(notices), tuple(eased), tuple(accepted))


def _in_doubt(concern: Concern, situation: Situation) -> bool:
    return bool(situation.troubled(UNREADABLE) or situation.troubled(SILENT) & concern.sources)


def _ending(concern: Concern, situation: Situation) -> tuple[Change, str] | None:
    """What to say of a concern that is no longer raised. None keeps it standing."""
    if situation.verdict is None:
        return None
    if concern.kind in (UNREADABLE, SILENT):
        return _source_ending(concern, situation)
    if _in_doubt(concern, situation):
        return None
    if concern.kind == OVERDUE:
        return "dropped", "It has been marked fixed, accepted, closed or given a new date."
    if concern.kind == FIX_FAILED:
        return "dropped", "It has been reviewed again, or the records no longer show that the fix failed."
    if concern.kind in CONTROL_KINDS:
        return _control_ending(concern, situation, situation.verdict)
    if concern.kind in ("new_tool", "gate_gone"):
        return _tool_ending(concern, situation.verdict)
    if _can_be_judged(concern, situation.verdict):
        return "resolved", "The records in the window no longer show this."
    return "dropped", _NO_EVIDENCE


def _source_ending(concern: Concern, situation: Situation) -> tuple[Change, str] | None:
    unread = situation.troubled(UNREADABLE)
    if concern.subject in unread:
        return None
    if concern.subject not in situation.sources:
        # Under pseudonyms, a source goes by another name while it cannot be read.
        return None if unread else ("dropped", "It is no longer among the sources that are checked.")
    return "resolved", "It can be read again." if concern.kind == UNREADABLE else "It no longer counts as silent."


def _control_ending(concern: Concern, situation: Situation, verdict: PeriodVerdict) -> tuple[Change, str]:
    known = pl.concat([situation.records, situation.actions.rename({"action_id": "record_id"})], how="diagonal")
    cited = known.filter(pl.col("record_id").is_in(concern.record_ids))
    if cited.height < len(concern.record_ids):
        return "dropped", "Records behind it are no longer in the sources. That does not mean it was put right."
    if concern.kind == "stale_pending" and not (cited["outcome"] == "pending").any():
        return "resolved", "These requests are no longer pending."
    if (cited["day"] >= verdict.period.first).any():
        return "dropped", "The same records no longer fail this check: they, the roster or the settings have changed."
    return "dropped", "Its records are now older than the window. That does not mean it was put right."


def _tool_ending(concern: Concern, verdict: PeriodVerdict) -> tuple[Change, str]:
    if concern.kind == "new_tool":
        return "dropped", "The tool is no longer new, or the settings now say whether it can be undone."
    if any(it.tool == concern.gate and it.gated and not it.unasked for it in verdict.actions.figures.tools):
        return "resolved", "No call of this tool in the window ran with nobody asked."
    return "dropped", "Its latest calls no longer show this, or the settings have changed. Check that the gate is back."


def _can_be_judged(concern: Concern, verdict: PeriodVerdict) -> bool:
    """Fewer decisions can lose a finding its significance, so with under half as many only `clear` will do."""
    enough = 2 * decisions_of(verdict, concern.gate, concern.approver) >= max(concern.decisions, 1)
    if concern.approver:
        status = next((person.status for person in verdict.approvers if person.approver == concern.approver), None)
        return status == "clear" or (concern.kind == "overload" and enough)
    gate = verdict.gate(concern.gate)
    if gate is None or (concern.kind in _TELLS and gate.tells[_TELLS[concern.kind]].value is None):
        return False
    if concern.kind == "gate_silent":
        # A gate that stays quiet for long enough stops being expected to have decisions.
        return gate.decisions > 2 * concern.decisions
    return gate.status == "clear" or (enough and gate.status != "insufficient_data")
