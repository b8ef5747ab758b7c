"""What a rule would have done to a gate's past requests."""

import math
from dataclasses import dataclass, field
from datetime import date

import polars as pl
from scipy.special import betaincinv

from oversight_health.analytics.advice.past_decisions import GatePast
from oversight_health.analytics.ask_when import asks

# Of the requests that a rule would let through, this share still goes to a person, so that the rule stays measured.
RANDOM_SHARE = 0.05
_CONFIDENCE = 0.95

col = pl.col


@dataclass(frozen=True)
class Backtest:
    ask_when: str
    decisions: int
    """The gate's, in the month in which the savings are counted."""
    decisions_saved: int
    hours_saved: float
    waiting_hours_saved: float | None
    hours_are_estimated: bool
    tested_from: date | None
    tested: int
    """The later requests that it lets through and that somebody read."""
    tested_missed: int
    refusals: int
    """All the opposed requests in the evidence, earlier and later."""
    refusals_missed: int
    missed: pl.DataFrame = field(repr=False, compare=False)
    """Those that it lets through, newest first, for an audience that may see records."""
    spared: pl.Series = field(repr=False, compare=False)
    """Whether it lets through each of the gate's past rows."""

    @property
    def miss_rate_high(self) -> float:
        """The exact one-sided 95% bound on push-back among the requests that it lets through."""
        passed = self.tested - self.tested_missed
        return float(betaincinv(self.tested_missed + 1, passed, _CONFIDENCE)) if passed else 1.0


def fewest_to_show(limit: float) -> int:
    """How many requests must pass in a row for the bound to come under the limit."""
    return math.ceil(math.log(1 - _CONFIDENCE) / math.log1p(-limit)) if limit < 1 else 1


def backtest(rule: str, past: GatePast) -> Backtest:
    spared = ~asks(rule, past.arguments)
    rows = past.rows.with_columns(spared=spared, later=past.is_later)
    month = rows.filter("decision", col("day").is_between(past.month.first, past.month.last))
    saved = month.filter("spared")
    tested = rows.filter("later", "spared", "evidence")
    opposed = rows.filter("counts", "opposed")
    kept = 1 - RANDOM_SHARE
    return Backtest(
        ask_when=rule,
        decisions=month.height,
        decisions_saved=round(saved.height * kept),
        hours_saved=round(float(saved["seconds"].sum()) * kept / 3600, 6),
        waiting_hours_saved=float(saved["wait_seconds"].sum()) * kept / 3600 if month["wait_seconds"].count() else None,
        hours_are_estimated=2 * saved["estimated"].sum() > saved.height,
        tested_from=next(iter(rows.filter("later")["day"].head(1)), None),
        tested=tested.height,
        tested_missed=int(tested["opposed"].sum()),
        refusals=opposed.height,
        refusals_missed=int(opposed["spared"].sum()),
        missed=opposed.filter("spared").select("record_id", "day", "outcome", "parameters").reverse(),
        spared=spared,
    )
