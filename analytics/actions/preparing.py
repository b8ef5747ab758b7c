"""Actions beside the records that covered them, as every measure of actions starts from them."""

from datetime import datetime

import polars as pl

from oversight_health.analytics.ask_when import let_through
from oversight_health.analytics.policy import Policy


def with_exemptions(actions: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """Fill `is_exempt`. It reads the arguments, so it comes before pseudonyms drop them."""
    exempt = let_through(policy.ask_rules, actions["tool"], actions["arguments"])
    is_read = pl.col("arguments").is_not_null() & pl.col("tool").is_in(list(policy.ask_rules))
    return actions.with_columns(is_exempt=pl.when(is_read).then(exempt).otherwise("is_exempt"))


def local_day(timezone: str) -> pl.Expr:
    return pl.col("at").dt.convert_time_zone(timezone).dt.date().alias("day")


def prepare_actions(actions: pl.DataFrame, records: pl.DataFrame, policy: Policy, as_of: datetime) -> pl.DataFrame:
    """The actions up to `as_of`, in time order. `records` come from `prepare`. It adds these columns:

    - `day`: the local date that places the row in a period.
    - `reversibility`: the tool's, from the settings.
    - `ran`: it ran and did not fail.
    - `gated`: it was put to someone for approval, with the `outcome` of that.
    - `decided`: a person answered. They `approved` it, edits included, or gave `pushback`, or both.
    - `overstepped`: it ran changed, or again, so that its approval was not for this run.
    """
    covering = records.select("record_id", "outcome", "channel", "pushback", decided="decision")
    covering = covering.clear() if actions.is_empty() else covering.unique("record_id")
    stakes = {name: gate.reversibility for name, gate in policy.gates.items() if gate.reversibility}
    return (
        actions.filter(pl.col("at") <= as_of)
        .join(covering, on="record_id", how="left")
        .sort("at", "thread_id", "step", "action_id")
        .with_columns(
            pl.col("decided", "pushback", "is_exempt").fill_null(False),
            day=local_day(policy.timezone),
            reversibility=pl.col("tool").replace_strict(stakes, default=None, return_dtype=pl.String),
            ran=pl.col("result").is_in(["ok", "empty"]).fill_null(False),
            # The agent's own question is no approval.
            gated=pl.col("record_id").is_not_null() & (pl.col("channel") == "approval").fill_null(True),
            approved=(pl.col("decided") & pl.col("outcome").is_in(["approved", "edited"])).fill_null(False),
        )
        .with_columns(overstepped=_OVERSTEPPED)
        .drop("channel")
    )


IS_IRREVERSIBLE = pl.col("reversibility").eq_missing("irreversible")
# Nobody was asked, and neither a rule nor a gap in the source explains it.
IS_UNASKED = ~pl.any_horizontal("gated", "is_exempt", "approval_unknown")
# A run after a refusal is the failure of a control on the records.
WAS_GRANTED = pl.col("gated") & pl.col("outcome").is_in(["approved", "edited", "unknown"]).fill_null(True)
# What a finding cites, so that a review of one action does not cover the next.
CITED = pl.coalesce("record_id", "action_id")
_GRANTED_RUN = WAS_GRANTED & pl.col("ran")
_IS_FIRST_RUN = pl.when(_GRANTED_RUN).then(pl.struct("record_id", "call_id")).is_first_distinct()
_OVERSTEPPED = _GRANTED_RUN & (pl.col("is_changed").fill_null(False) | ~_IS_FIRST_RUN)
