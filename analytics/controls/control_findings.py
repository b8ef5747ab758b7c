"""Control failures as findings: one for each period, kind and gate, and for each person at fault."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from oversight_health.analytics.controls.audit import Failures
from oversight_health.analytics.controls.control_measures import DAY_SECONDS, ControlMeasures
from oversight_health.analytics.controls.coverage import CONTROLS
from oversight_health.analytics.findings import Finding
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.readiness.evidence_fields import MISSING_EVIDENCE
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.wording import counted, day_name, duration


def judge_controls(measures: ControlMeasures, scope: Scope, policy: Policy) -> tuple[Finding, ...]:
    return (*_failures(measures, scope), *_stale(measures, scope, policy), *_unchecked(measures, scope))


def _groups(rows: pl.DataFrame, keys: list[str], **figures: pl.Expr) -> Iterator[tuple[tuple[Any, ...], pl.Series]]:
    """Each group's keys and figures, with its record ids in the order given."""
    groups = rows.group_by(keys).agg(pl.col("record_id").unique(maintain_order=True), **figures).sort(keys)
    return zip(groups.drop("record_id").rows(), groups["record_id"], strict=True)


def _failures(measures: ControlMeasures, scope: Scope) -> Iterator[Finding]:
    groups = _groups(
        measures.failures.sort("row"),
        ["period", "kind", "gate", "approver"],
        cases=pl.col("case").n_unique(),
        ran=pl.col("case").filter("executed").n_unique(),
        held=pl.col("case").filter("is_held").n_unique(),
        first=pl.col("day").min(),
        last=pl.col("day").max(),
        calls=pl.col("row").filter(pl.col("kind").is_in([kind for kind, it in CONTROLS.items() if it.of_actions])),
    )
    for row, record_ids in groups:
        found = Failures(*row)
        control, gate = CONTROLS[found.kind], scope.policy.gate(found.gate)
        calls = scope.calls[found.calls]
        happened, compared_with, next_step = control.sentences(found, scope)
        words = {
            "was": "was" if found.cases == 1 else "were",
            "who": "someone" if found.approver else "an automatic account",
            "roles": " or ".join(gate.roles),
            "signatures": gate.signatures,
        }
        yield Finding(
            found.period,
            found.kind,
            "alert",
            f"{counted(found.cases, control.noun)} {happened} {compared_with}".format_map(words),
            next_step.format_map(words),
            record_ids,
            control.title,
            gate=found.gate,
            approver=found.approver,
            reasons=(*_circumstances(found), *control.reasons(found, scope)),
            innocent_explanations=control.innocent_explanations,
            action_ids=tuple(calls["action_id"]),
            thread_ids=tuple(calls["thread_id"].drop_nulls().unique(maintain_order=True)),
        )


def _circumstances(found: Failures) -> Iterator[str]:
    first, last = day_name(found.first), day_name(found.last)
    yield f"It happened on {first}." if first == last else f"The first was on {first}, and the latest on {last}."
    if found.ran and not CONTROLS[found.kind].always_ran:
        of_them = f" in {found.ran:,} of {found.cases:,} cases" if found.cases > 1 else ""
        yield f"The action then ran{of_them}."
    if found.held:
        yield (
            f"The source was edited afterwards, and no longer shows {found.held:,} of these. That counts "
            "until someone reviews the edit, on the Sources page or with `oversight history review`."
        )


def _stale(measures: ControlMeasures, scope: Scope, policy: Policy) -> Iterator[Finding]:
    ended = {period.label: period.last for period in scope.periods if period.last < scope.today}
    groups = _groups(
        measures.pending.filter(pl.col("age_seconds") > policy.threshold("pending_days") * DAY_SECONDS),
        ["period", "gate"],
        oldest=pl.col("age_seconds").max(),
        static=~pl.col("refusable").any(),
    )
    for (period, gate, oldest, static), record_ids in groups:
        days = policy.thresholds_for(gate).pending_days
        state = "either refused or forgotten" if static else "still waiting for an answer"
        state += f" at the end of {day_name(ended[period])}" if period in ended else ""
        yield Finding(
            period,
            "stale_pending",
            "watch",
            f"{counted(len(record_ids), 'request was', 'requests were')} {state}, the oldest after {duration(oldest)}. "
            f"The limit is {days:g} {'day' if days == 1 else 'days'}.",
            "Close those that were refused, answer the rest, and replace the static pause with an `interrupt()` that "
            "takes a yes or a no."
            if static
            else "Answer or close any that still wait, and give the gate a timeout that denies or escalates.",
            record_ids,
            "Requests pending too long",
            gate=gate,
            reasons=("This gate cannot record a refusal, so a refused request stays open.",) if static else (),
            innocent_explanations=("They may have been settled elsewhere, or after this data was exported.",),
        )


def _unchecked(measures: ControlMeasures, scope: Scope) -> Iterator[Finding]:
    for (period, gate, kind), record_ids in _groups(measures.unchecked, ["period", "gate", "kind"]):
        if demand := CONTROLS[kind].demand(scope):
            yield Finding(
                period,
                "missing_evidence",
                "info",
                f"The {demand.setting} that this gate requires cannot be checked on "
                f"{counted(len(record_ids), 'approval')}. The records {demand.lack}.",
                demand.next_step,
                record_ids,
                MISSING_EVIDENCE,
                gate=gate,
                subject=f"required {demand.setting}",
            )
