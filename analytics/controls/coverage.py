"""How much each check could see, so that "no failure found" is never said of what was not checked."""

import polars as pl

from oversight_health.analytics.controls.failures import (
    NEEDS_SIGNATURE,
    OUTCOME,
    RAN,
    REAL,
    SIGNED,
    asks_for_irreversible,
    irreversible_gates,
    signatures_needed,
)
from oversight_health.analytics.controls.pending import IS_PENDING
from oversight_health.analytics.controls.roles import gates_with_roles, roles_are_known
from oversight_health.analytics.findings import CONTROL_KINDS
from oversight_health.analytics.periods import by_period
from oversight_health.analytics.scope import Scope

STATE_WORDS = {
    "failed": "Failed",
    "held": "No failure found",
    "partly_checked": "Partly checked",
    "unchecked": "Cannot be checked",
    "no_cases": "Nothing to check",
    "not_set_up": "Not set up",
}

_NEEDS = {
    "refusal_overridden": "Needs to know whether each rejected action ran (`executed`).",
    "gate_bypassed": "Needs checkpoints, or a log that says whether each action ran (`executed`).",
    "timeout_approved": "Needs to know whether each expired request ran (`executed`).",
    "missing_second_signature": "Needs `signatures` for the gate in the settings, who signed, and whether it ran.",
    "self_approval": "Needs both the approver and the requester on each approval.",
    "not_entitled": "Needs `roles` for the gate in the settings, a roster, and who approved.",
    "planted_approved": "Needs known-bad requests in the queue, marked `planted`.",
    "asked_until_approved": "Needs the thread and the action's arguments on each rejection or edit.",
    "respond_as_denial": 'Needs `reversibility = "irreversible"` for the gate in the settings.',
}


def demanded(scope: Scope) -> dict[str, tuple[pl.Expr, pl.Expr]]:
    """For each check that a gate's settings ask for: the rows it applies to, and whether a row says enough."""
    named = pl.col("approver").is_not_null()
    return {
        "not_entitled": (_signed_at(gates_with_roles(scope)), named & roles_are_known(scope)),
        "missing_second_signature": (
            _signed_at(list(signatures_needed(scope))) & NEEDS_SIGNATURE,
            pl.col("executed").is_not_null() & (named | pl.col("automatic") | ~RAN),
        ),
    }


def _signed_at(gates: list[str]) -> pl.Expr:
    return REAL & SIGNED & pl.col("gate").is_in(gates)


def unchecked_demands(scope: Scope) -> pl.DataFrame:
    blind = pl.concat(
        scope.records.select("day", "gate", "record_id", kind=pl.lit(kind)).filter(
            scope.records.select(applies & ~enough).to_series()
        )
        for kind, (applies, enough) in demanded(scope).items()
    )
    return by_period(blind.sort("day", maintain_order=True), scope.periods).drop("day").collect()


def check_states(scope: Scope, failures: pl.DataFrame) -> pl.DataFrame:
    set_up = {
        "not_entitled": bool(gates_with_roles(scope)),
        "missing_second_signature": bool(signatures_needed(scope)),
        "respond_as_denial": bool(irreversible_gates(scope)),
    }
    readable, run_known = OUTCOME != "unknown", pl.col("executed").is_not_null()
    checks = demanded(scope) | {
        "refusal_overridden": (REAL & OUTCOME.is_in(["rejected", "unknown"]), readable & run_known),
        "gate_bypassed": (REAL, run_known | (pl.col("origin") == "checkpoints") | (OUTCOME == "bypassed")),
        "timeout_approved": (REAL & (OUTCOME == "expired"), run_known),
        "self_approval": (REAL & SIGNED & ~pl.col("automatic"), _recorded("approver", "requester")),
        "planted_approved": (pl.col("planted") & ~IS_PENDING, readable),
        "asked_until_approved": (
            REAL & OUTCOME.is_in(["rejected", "edited"]),
            _recorded("thread_id", "parameters_digest"),
        ),
        "respond_as_denial": (asks_for_irreversible(scope) & ~IS_PENDING, readable),
    }
    daily = pl.concat(
        scope.records.select("day", applies=applies, checked=applies & enough)
        .group_by("day")
        .agg(pl.col("applies", "checked").sum(), kind=pl.lit(kind))
        for kind, (applies, enough) in checks.items()
    )
    counts = by_period(daily.sort("day"), scope.periods).group_by("period", "kind").agg(pl.sum("applies", "checked"))
    failed = failures.group_by("period", "kind").agg(failures=pl.col("case").n_unique())
    grid = pl.DataFrame(
        [
            (period.label, kind, title, _NEEDS[kind], set_up.get(kind, True))
            for period in scope.periods
            for kind, title in CONTROL_KINDS.items()
            if kind in checks
        ],
        schema={"period": pl.String, "kind": pl.String, "title": pl.String, "needs": pl.String, "set_up": pl.Boolean},
        orient="row",
    )
    for figures in (counts.collect(), failed):
        grid = grid.join(figures, on=["period", "kind"], how="left", maintain_order="left")
    return (
        grid.with_columns(pl.col("applies", "checked", "failures").fill_null(0))
        .with_columns(state=_state())
        .with_columns(state_words=pl.col("state").replace_strict(STATE_WORDS))
        .drop("set_up")
    )


def _recorded(*columns: str) -> pl.Expr:
    return pl.all_horizontal(pl.col(columns).is_not_null())


def _state() -> pl.Expr:
    applies, checked = pl.col("applies"), pl.col("checked")
    first_match = {
        "failed": pl.col("failures") > 0,
        "not_set_up": ~pl.col("set_up"),
        "no_cases": applies == 0,
        "unchecked": checked == 0,
        "partly_checked": checked < applies,
    }
    return pl.coalesce(*(pl.when(holds).then(pl.lit(state)) for state, holds in first_match.items()), pl.lit("held"))
