"""Signs that an agent is stuck, and whether its thread then reached a person."""

import polars as pl

from oversight_health.analytics.scope import ASKED_AT, Scope

SYMPTOM_WORDS = {
    "tool_failures": "Tools kept failing",
    "empty_retrievals": "Searches kept finding nothing",
    "user_repeats": "The user kept repeating a request",
}

_RESULT = pl.col("result")


def find_symptoms(scope: Scope) -> pl.DataFrame:
    """A row per symptom, in time order: `kind`, `thread_id`, `length`, the `tools` in it, and whether it was
    `escalated`. Its `action_id`, `at` and `day` are of the step that reached the limit."""
    limits = scope.policy.symptoms
    # A tool such as `think` never returns anything. It is neither an empty search nor a recovery.
    is_mute = (pl.col("is_blank") | (_RESULT == "error")).all().over("tool") & (_RESULT != "error")
    calls = scope.calls.filter(_RESULT != "not_run").filter(~is_mute)
    # Logged calls that name no thread may each be of another one.
    calls = calls.drop_nulls("thread_id")
    is_lookup = ~pl.col("reversibility").is_in(["irreversible", "costly"]).fill_null(False)
    repeats = scope.actions.filter(kind="repeat").with_columns(streak="call_id")
    found = pl.concat(
        [
            _long(_streaks(calls, _RESULT == "error"), limits.tool_failures, "tool_failures"),
            _long(_streaks(calls, (_RESULT == "empty") & is_lookup), limits.empty_retrievals, "empty_retrievals"),
            _long(repeats, limits.user_repeats, "user_repeats"),
        ]
    )
    return (
        found.join(_last_reached_a_person(scope), on="thread_id", how="left")
        .with_columns(escalated=(pl.col("reached") >= pl.col("began")).fill_null(False))
        .drop("reached", "began")
        .sort("at", "thread_id", "kind")
    )


def _streaks(calls: pl.DataFrame, test: pl.Expr) -> pl.DataFrame:
    rows = calls.sort("thread_id", maintain_order=True).with_columns(holds=test)
    return rows.with_columns(streak=pl.struct("thread_id", "holds").rle_id()).filter("holds")


def _long(steps: pl.DataFrame, limit: int, kind: str) -> pl.DataFrame:
    return (
        steps.filter(pl.len().over("thread_id", "streak") >= limit)
        .group_by("thread_id", "streak")
        .agg(
            pl.col("action_id", "at", "day").head(limit).last(),
            began=pl.col("at").first(),
            length=pl.len(),
            tools=pl.col("tool").drop_nulls().unique(maintain_order=True),
        )
        .drop("streak")
        .with_columns(kind=pl.lit(kind))
    )


def _last_reached_a_person(scope: Scope) -> pl.DataFrame:
    """A hand-over that failed reached nobody, and an approval request is about its own action alone."""
    is_help = pl.col("tool").is_in(scope.policy.help_tools) & (pl.col("ran") | pl.col("record_id").is_not_null())
    handed_over = scope.calls.filter(is_help & (_RESULT != "error")).select("thread_id", reached="at")
    paused = scope.records.filter(pl.col("channel") != "approval")
    asked = paused.select("thread_id", reached=ASKED_AT)
    return pl.concat([handed_over, asked]).group_by("thread_id").max()
