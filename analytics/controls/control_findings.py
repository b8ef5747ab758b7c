"""Control failures as findings: one for each period, kind and gate, and for each person at fault."""

from collections.abc import Iterator
from typing import Any

import polars as pl

from oversight_health.analytics.controls.advice import ADVICE
from oversight_health.analytics.controls.control_measures import ControlMeasures
from oversight_health.analytics.controls.pending import DAY_SECONDS
from oversight_health.analytics.controls.roles import entitlements, roles_are_known
from oversight_health.analytics.findings import Finding
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.wording import counted, day_name, duration, percent

_RAN_BY_DEFINITION = ("refusal_overridden", "timeout_approved", "missing_second_signature")


def judge_controls(measures: ControlMeasures, scope: Scope, policy: Policy) -> tuple[Finding, ...]:
    return (*_failures(measures, scope), *_stale(measures, policy), *_unchecked(measures, scope))


def _groups(rows: pl.DataFrame, keys: list[str], **figures: pl.Expr) -> Iterator[tuple[dict[str, Any], pl.Series]]:
    """Each group's keys and figures, with its record ids in the order given."""
    groups = rows.group_by(keys).agg(pl.col("record_id").unique(maintain_order=True), **figures).sort(keys)
    return zip(groups.drop("record_id").iter_rows(named=True), groups["record_id"], strict=True)


def _failures(measures: ControlMeasures, scope: Scope) -> Iterator[Finding]:
    staffed = set(entitlements(scope)["gate"])
    listed = set(scope.roster["approver"])
    for found, record_ids in _groups(
        measures.failures.sort("row"),
        ["period", "kind", "gate", "approver"],
        cases=pl.col("case").n_unique(),
        ran=pl.col("case").filter("executed").n_unique(),
        held=pl.col("case").filter("is_held").n_unique(),
        first=pl.col("day").min(),
        last=pl.col("day").max(),
    ):
        kind, approver, gate = found["kind"], found["approver"], scope.policy.gate(found["gate"])
        advice = ADVICE[kind]
        words = {
            "was": "was" if found["cases"] == 1 else "were",
            "who": "someone" if approver else "an automatic account",
            "roles": " or ".join(gate.roles),
            "signatures": gate.signatures,
        }
        reasons = [_when(found)]
        if found["ran"] and kind not in _RAN_BY_DEFINITION:
            of_them = f" in {found['ran']:,} of {found['cases']:,} cases" if found["cases"] > 1 else ""
            reasons.append(f"The action then ran{of_them}.")
        if found["held"]:
            reasons.append(
                f"The source was edited afterwards, and {found['held']:,} of these no longer shows there. That counts "
                "until someone reviews the edit, on the Sources page or with `oversight history review`."
            )
        elif kind == "planted_approved":
            reasons.append(_catch_rate(measures, found["period"], found["gate"]))
        if kind == "not_entitled" and approver and approver not in listed:
            reasons.append("This approver is not on the roster at all.")
        if kind == "not_entitled" and found["gate"] not in staffed:
            reasons.append("Nobody on the roster has this gate's role. Check that the settings spell it the same way.")
        yield Finding(
            found["period"],
            kind,
            "alert",
            f"{counted(found['cases'], advice.noun)} {advice.seen.format_map(words)}",
            advice.next_step.format_map(words),
            record_ids,
            gate=found["gate"],
            approver=approver,
            reasons=tuple(reasons),
            innocent_explanations=advice.innocent_explanations,
        )


def _when(found: dict[str, Any]) -> str:
    first, last = day_name(found["first"]), day_name(found["last"])
    return f"It happened on {first}." if first == last else f"The first was on {first}, and the latest on {last}."


def _catch_rate(measures: ControlMeasures, period: str, gate: str) -> str:
    row = measures.planted.filter(period=period, gate=gate).row(0, named=True)
    return (
        f"{row['caught']:,} of {row['answered']:,} answered at this gate were caught, so the true catch rate is "
        f"probably between {percent(row['catch_rate_low'])} and {percent(row['catch_rate_high'])}."
    )


def _stale(measures: ControlMeasures, policy: Policy) -> Iterator[Finding]:
    for found, record_ids in _groups(
        measures.pending.filter(pl.col("age_seconds") > policy.threshold("pending_days") * DAY_SECONDS),
        ["period", "gate"],
        oldest=pl.col("age_seconds").max(),
        static=~pl.col("refusable").any(),
    ):
        days = policy.thresholds_for(found["gate"]).pending_days
        message = (
            f"{counted(record_ids.len(), 'request')} had waited more than {days:g} day{'' if days == 1 else 's'} "
            f"for an answer, the oldest for {duration(found['oldest'])}."
        )
        next_step = "Answer or close them, oldest first. Give the gate a timeout that denies or escalates."
        if found["static"]:
            message += " This gate cannot record a refusal, so each was either refused or forgotten."
            next_step = (
                "Find out which were refused, and answer the rest. Replace the static pause with an `interrupt()` "
                "that takes a yes or a no, so that refusals show."
            )
        yield Finding(
            found["period"],
            "stale_pending",
            "watch",
            message,
            next_step,
            record_ids,
            gate=found["gate"],
            innocent_explanations=("They may have been settled elsewhere, or after this data was exported.",),
        )


def _unchecked(measures: ControlMeasures, scope: Scope) -> Iterator[Finding]:
    """Say so where the settings ask for a check that the records cannot support."""
    roles = (
        ("do not say who approved", "Record the approver's name with every decision.")
        if roles_are_known(scope)
        else (
            "have no roster of roles to be checked against",
            'List who holds which role in a CSV file with the columns approver and role, and set `roster = "FILE"`.',
        )
    )
    gaps = {
        "not_entitled": ("roles", *roles),
        "missing_second_signature": (
            "signatures",
            "do not say who signed, or whether the action ran",
            "Record `approver` and `executed` with every signature, and give an action's signatures one `request_id`.",
        ),
    }
    for found, record_ids in _groups(measures.unchecked, ["period", "gate", "kind"]):
        demand, lack, next_step = gaps[found["kind"]]
        yield Finding(
            found["period"],
            "missing_evidence",
            "info",
            f"The {demand} that this gate requires cannot be checked on {counted(record_ids.len(), 'approval')}: "
            f"the records {lack}.",
            next_step,
            record_ids,
            gate=found["gate"],
            subject=f"required {demand}",
        )
