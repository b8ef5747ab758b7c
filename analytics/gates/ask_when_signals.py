"""The signals on a gate's `ask_when`, from the random share of what it lets through that still reaches a person."""

from collections.abc import Mapping
from typing import ClassVar

import polars as pl
from scipy.special import bdtrc

from oversight_health.analytics.gates.baselines import RECENT_DAYS
from oversight_health.analytics.gates.signals import (
    SHARED_COUNTS,
    Case,
    Rule,
    Signal,
    Window,
    Words,
    now,
    now_or_recently,
    only_recently,
    recent,
    severity,
)
from oversight_health.analytics.intervals import share, tail
from oversight_health.analytics.wording import percent

_FEWEST_TO_EXPECT_A_SAMPLE = 100
# Null at a gate that has no rule.
_MISS_RATE = pl.col("miss_rate")


class RuleGoneBad(Signal):
    kind = "rule_gone_bad"
    title = "The rule lets through what people refuse"
    needs = "An `ask_when`, the requests' arguments, and a random share that still goes to a person"
    raised_when = (
        "`watch`: of the requests that the rule would let through, 2 or more met push-back, and clearly over 1% "
        "(exact binomial test, p < 0.05). `alert`: 3 or more, and p < 0.001"
    )
    blind_spots = "A small share takes months to show a small rise. If the share is stamped, it shows nothing"
    counts: ClassVar[Mapping[str, pl.Expr]] = {
        "sampled": pl.col("rated") & pl.col("let_through"),
        "sampled_pushbacks": pl.col("pushback") & pl.col("let_through"),
    }

    def rule(self) -> Rule:
        limit = _MISS_RATE.fill_null(1)

        def proven(n: Window, fewest: int = 2, chance: float = 0.05) -> pl.Expr:
            refused = n("sampled_pushbacks")
            return (refused >= fewest) & (
                tail(bdtrc, (refused - 1).clip(0).cast(pl.Float64), n("sampled"), limit) < chance
            )

        over = share(now("sampled_pushbacks"), now("sampled")) > limit
        holds = now_or_recently(proven, over, "sampled") & _MISS_RATE.is_not_null()
        pooled = only_recently(holds, proven)
        beyond_doubt = pl.when(pooled).then(proven(recent, 3, 0.001)).otherwise(proven(now, 3, 0.001))
        return Rule(severity(alert=holds & beyond_doubt, watch=holds), pooled, {"miss_rate": limit})

    def words(self, case: Case) -> Words:
        return Words(
            f"People pushed back on {case.of('sampled_pushbacks', 'sampled', 'request')} that this gate's rule "
            "would let through.",
            f"The limit is {percent(case.row.details['miss_rate'])}.",
            "Have the agent ask about every request again, take `ask_when` out of the settings, and check what ran "
            "without a person.",
            self.counts["sampled_pushbacks"],
            ("They reached a person at random, so others like them will have run unseen.",),
            ("The rule may not have been in the agent yet, in which case nothing ran unseen.",),
        )


class RuleUnwatched(Signal):
    kind = "rule_unwatched"
    title = "Nothing measures the rule"
    needs = "An `ask_when`"
    raised_when = "`info`: none of 100 or more decisions in 92 days was on a request that the rule would let through"
    blind_spots = "A share that is not drawn at random passes for one that is"

    def rule(self) -> Rule:
        unseen = _MISS_RATE.is_not_null() & (recent("sampled") == 0) & (recent("rated") >= _FEWEST_TO_EXPECT_A_SAMPLE)
        return Rule(severity(info=unseen & (now("rated") > 0)))

    def words(self, case: Case) -> Words:
        return Words(
            f"None of the {case.row.recent['rated']:,} decisions in {RECENT_DAYS} days was on a request that this "
            "gate's rule would let through.",
            "A small random share should be, or nobody can tell when the rule goes bad.",
            "Give the agent the predicate that `oversight advise` exports, and check that the records hold the "
            "arguments that the rule reads.",
            SHARED_COUNTS["rated"],
        )
