"""Whether `ask_when` lets a call through. It is noted with the call, so that it outlives the arguments."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from oversight_health.analytics.actions.preparing import with_exemptions
from oversight_health.analytics.policy import Policy
from oversight_health.connectors.gathering import Attempt


def with_exemptions_noted(attempts: Sequence[Attempt], policy: Policy) -> list[Attempt]:
    return [
        replace(it, reading=replace(it.reading, actions=with_exemptions(it.reading.actions, policy)))
        if it.reading and it.reading.actions is not None
        else it
        for it in attempts
    ]


def with_todays_rules(actions: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """A call whose arguments are gone keeps its note, but only while its tool has a rule.

    With neither arguments nor a note, nobody can say that it needed an approval.
    """
    has_rule = pl.col("tool").is_in(list(policy.ask_rules))
    is_unjudged = (has_rule & pl.col("is_exempt").is_null() & pl.col("record_id").is_null()).fill_null(False)
    return with_exemptions(actions, policy).with_columns(
        (pl.col("is_exempt") & has_rule).fill_null(False), pl.col("approval_unknown") | is_unjudged
    )
