"""The assessment as JSON. This form is public: keys can be added, never removed or given another meaning."""

from collections.abc import Mapping, Sequence
from datetime import date, datetime
from typing import Any

from oversight_health.analytics.actions.action_findings import ActionVerdict
from oversight_health.analytics.findings import Finding
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.spot_checks.estimates import SpotCheck
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.connectors.reading import SourceAccount

FORMAT = 1
MOST_IDS = 100
_DECIMALS = 6

# Keys are spelled out, so that renaming a field inside the package cannot change what programs read.
_SOURCE = "name kind rows_read records skipped columns unknown_answers digest snapshot_at"
_SUMMARY = "decisions approval_rate median_wait_seconds top_approver_share wait_is_upper_bound requests unknown"
_GATE = "unanswered automatic approvers effective_approvers shape modes new_quick_hump diagnosis notes"
_TELL = "value low high threshold decisions status note"
_APPROVER = (
    "approver status decisions approval_rate median_review_seconds timed fast pushbacks expected_pushbacks "
    "rule onset reasons innocent_explanations"
)
_CATCH_RATE = "gate planted answered caught value low high"
_ESTIMATE = "value low high drawn reviewed unsure objected"
_ACTIONS = "status headline notes calls irreversible approved unsorted_tools"
_CHANGE = "thread_id action_id tool what before after"
_TOOL = "tool calls gated gated_share failures reversibility ran approved overstepped exempt unasked unknown"
_SYMPTOM = "kind thread_id escalated at length tools"
_RELIABILITY = (
    "steps corrected errors edits refusals spot_checks rate rate_low rate_high "
    "median_between_checks most_between_checks"
)
_LENGTH = "least_steps most_steps runs clean observed observed_low observed_high predicted predicted_low predicted_high"
_FINDING = "id kind severity gate approver subject rule title message next_step reasons innocent_explanations"


def json_form(
    periods: Sequence[PeriodVerdict],
    sources: Sequence[SourceAccount],
    policy: Policy,
    as_of: datetime,
    method_version: int,
) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "method_version": method_version,
        "as_of": as_of.isoformat(),
        "policy": policy.model_dump(mode="json", exclude_none=True),
        "sources": [pick(source, _SOURCE) for source in sources],
        "periods": [_period(verdict) for verdict in periods],
    }


def _period(verdict: PeriodVerdict) -> dict[str, Any]:
    cause_of = {finding.id: cause.lead.id for cause in verdict.causes for finding in cause.findings}
    return {
        "period": verdict.label,
        **pick(verdict, "status headline is_complete unjudged_gates"),
        **pick(verdict.period, "first last"),
        "summary": pick(verdict.queue, _SUMMARY),
        "queue": _gate(verdict.queue),
        "gates": [_gate(gate) for gate in verdict.gates],
        "approvers": [pick(approver, _APPROVER) for approver in verdict.approvers],
        "catch_rates": [pick(rate, _CATCH_RATE) for rate in verdict.catch_rates],
        "findings": [_finding(finding, cause_of[finding.id]) for finding in verdict.findings],
        "spot_check": verdict.spot_check and _spot_check(verdict.spot_check),
        **_actions(verdict.actions),
    }


def _actions(verdict: ActionVerdict) -> dict[str, Any]:
    figures, found = verdict.figures, verdict.figures.reliability
    lengths = [pick(length, _LENGTH) for length in found.lengths] if found else []
    return {
        "actions": pick(verdict, _ACTIONS) | {"changes": [pick(change, _CHANGE) for change in figures.changes]},
        "tools": [pick(tool, _TOOL) for tool in figures.tools],
        "symptoms": [pick(symptom, _SYMPTOM) for symptom in figures.symptoms],
        "reliability": pick(found, _RELIABILITY) | {"lengths": lengths} if found else None,
    }


def _spot_check(check: SpotCheck) -> dict[str, Any]:
    gates = [pick(gate, f"gate {_ESTIMATE}") for gate in check.gates]
    counts = pick(check, "status approvals covered refusals upheld corrected withdrawn")
    return counts | pick(check.overall, _ESTIMATE) | {"gates": gates}


def _gate(gate: GateVerdict) -> dict[str, Any]:
    tells = {name: pick(it, _TELL) | {"month": it.month and it.month.label} for name, it in gate.tells.items()}
    return pick(gate, f"gate status {_SUMMARY} {_GATE}") | {"tells": tells}


def _finding(finding: Finding, cause: str) -> dict[str, Any]:
    cited = finding.record_ids
    cited = cited.filter(~cited.is_in(finding.action_ids)) if finding.action_ids else cited
    return pick(finding, _FINDING) | {
        "cause": cause,
        "record_count": len(cited),
        "record_ids": cited.head(MOST_IDS).to_list(),
        "action_ids": list(finding.action_ids[:MOST_IDS]),
        "thread_ids": list(finding.thread_ids),
    }


def pick(holder: object, keys: str) -> dict[str, Any]:
    return {key: _plain(getattr(holder, key)) for key in keys.split()}


def _plain(value: object) -> object:
    match value:
        case float():
            return round(value, _DECIMALS)
        case date():
            return value.isoformat()
        case tuple():
            return list(value)
        case Mapping():
            return dict(sorted(value.items()))
    return value
