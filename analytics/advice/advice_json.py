"""Advice as JSON. This form is public: keys can be added, never removed or given another meaning."""

from typing import Any

from oversight_health.analytics.advice.adviser import Advice
from oversight_health.analytics.advice.backtest import Backtest
from oversight_health.analytics.json_form import FORMAT, MOST_IDS, pick

_RULE = (
    "ask_when miss_rate_high decisions decisions_saved hours_saved waiting_hours_saved hours_are_estimated "
    "tested tested_missed refusals tested_from"
)


def advice_json(advice: Advice) -> dict[str, Any]:
    summary = advice.summary
    return {
        "format": FORMAT,
        "period": summary.period.label,
        "savings_in": summary.month.label,
        "changes": [
            pick(it, "id kind gate approver what evidence decisions_saved hours_saved") for it in summary.changes
        ],
        "gates": [
            {
                "gate": it.gate,
                "proposal": _rule(it.proposal),
                "reason": it.refusal and it.refusal.reason,
                "reason_kind": it.refusal and it.refusal.why,
                "backtest": _rule(it.tested),
            }
            for it in advice.gates
        ],
        "batches": [pick(it, "gate interruptions interruptions_saved threads hours_saved") for it in advice.batches],
        "moves": [pick(it, "gate giver taker a_day decisions hours") for it in advice.moves],
        "loads": [pick(it, "approver gate capacity before after") for it in summary.loads],
        "staffing": [
            pick(it, "roles people decisions_a_day growth needed_now needed_later") for it in summary.staffing
        ],
    }


def _rule(rule: Backtest | None) -> dict[str, Any] | None:
    if rule is None:
        return None
    missed = rule.missed["record_id"]
    return pick(rule, _RULE) | {
        "missed": rule.refusals_missed,
        "missed_record_ids": missed.head(MOST_IDS).to_list(),
    }
