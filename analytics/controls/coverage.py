"""Every declared control, and how much it could see: "no failure found" is never said of what was not checked."""

import polars as pl

from oversight_health.analytics.controls import action_checks, checks
from oversight_health.analytics.controls.audit import Control
from oversight_health.analytics.findings import BAD_APPROVAL, declared_in
from oversight_health.analytics.periods import by_period, rows_in
from oversight_health.analytics.scope import Scope

CONTROLS: dict[str, Control] = declared_in(checks, Control) | declared_in(action_checks, Control)
# A stale request depends on a threshold and is only a watch, so it has no check. It is reviewed like a failure.
CONTROL_KINDS = (*CONTROLS, "stale_pending")
# A finding of these kinds lists separate events, each of which needs an answer. Any other is one lasting condition.
EVENT_KINDS = (*CONTROL_KINDS, BAD_APPROVAL)

STATE_WORDS = {
    "failed": "Failed",
    "held": "No failure found",
    "partly_checked": "Partly checked",
    "unchecked": "Cannot be checked",
    "no_cases": "Nothing to check",
    "not_set_up": "Not set up",
}


def unchecked_demands(scope: Scope) -> pl.DataFrame:
    demanded = {kind: control.coverage(scope) for kind, control in CONTROLS.items() if control.demand(scope)}
    blind = pl.concat(
        scope.records.select("day", "gate", "record_id", kind=pl.lit(kind)).filter(
            scope.records.select(applies & ~enough).to_series()
        )
        for kind, (applies, enough) in demanded.items()
    )
    return by_period(blind.sort("day", maintain_order=True), scope.periods).drop("day")


def check_states(scope: Scope, failures: pl.DataFrame) -> pl.DataFrame:
    covered = {kind: control.coverage(scope) for kind, control in CONTROLS.items()}
    daily = pl.concat(
        (scope.calls if CONTROLS[kind].of_actions else scope.records)
        .select("day", applies=applies, checked=applies & enough)
        .group_by("day")
        .agg(pl.col("applies", "checked").sum(), kind=pl.lit(kind))
        for kind, (applies, enough) in covered.items()
    )
    counts = by_period(daily.sort("day"), scope.periods).group_by("period", "kind").agg(pl.sum("applies", "checked"))
    failed = failures.group_by("period", "kind").agg(failures=pl.col("case").n_unique())
    blind = [period.label for period in scope.periods if rows_in(scope.unseen, period).height]
    of_actions = [kind for kind, control in CONTROLS.items() if control.of_actions]
    grid = pl.DataFrame(
        [
            (period.label, kind, control.title, control.needs, control.is_set_up(scope))
            for period in scope.periods
            for kind, control in CONTROLS.items()
        ],
        schema={"period": pl.String, "kind": pl.String, "title": pl.String, "needs": pl.String, "set_up": pl.Boolean},
        orient="row",
    )
    for figures in (counts, failed):
        grid = grid.join(figures, on=["period", "kind"], how="left", maintain_order="left")
    return (
        grid.with_columns(pl.col("applies", "checked", "failures").fill_null(0))
        .with_columns(is_blind=pl.col("period").is_in(blind) & pl.col("kind").is_in(of_actions))
        .with_columns(state=_state())
        .with_columns(state_words=pl.col("state").replace_strict(STATE_WORDS))
        .drop("set_up")
    )


def _state() -> pl.Expr:
    applies, checked = pl.col("applies"), pl.col("checked")
    first_match = {
        "failed": pl.col("failures") > 0,
        "not_set_up": ~pl.col("set_up"),
        "no_cases": (applies == 0) & ~pl.col("is_blind"),
        "unchecked": checked == 0,
        "partly_checked": (checked < applies) | pl.col("is_blind"),
    }
    return pl.coalesce(*(pl.when(holds).then(pl.lit(state)) for state, holds in first_match.items()), pl.lit("held"))
