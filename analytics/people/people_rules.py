"""The named rules that give a person's status. An alert always takes both haste and lost push-back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from oversight_health.analytics.findings import RANK, Status
from oversight_health.analytics.people import reasons, signs
from oversight_health.analytics.people.evidence import MILLION, PERSON, Evidence, from_millionths
from oversight_health.analytics.policy import Policy

col = pl.col


@dataclass(frozen=True, eq=False)
class Rule:
    id: str
    """Public: it is in the JSON and the report."""
    status: Status
    statement: str
    """The rule as a manager would repeat it to the person."""
    needs: Mapping[str, pl.Expr]
    """All must hold. They are named for the benchmark, which tries each rule without each."""
    speed: Callable[[Evidence], str] = reasons.speed
    pushback: Callable[[Evidence], str] = reasons.pushback_this_month
    title: str = "Quick decisions with little push-back"
    """Of its finding."""


# Nobody is cleared on incomplete records, or while they approve too fast and almost never push back at one gate.
_FIT_TO_CLEAR = signs.ENOUGH & ~signs.UNCLEAR & ~col("incomplete") & ~col("a_gate_stands_out")

# The first that holds gives the status.
RULES = (
    Rule(
        "shared_account",
        "insufficient_data",
        "The account is a role, a group or a service, so it is not judged as a person.",
        {"the name is not a person's": col("shared") > 0},
    ),
    Rule(
        "fast_without_pushback",
        "alert",
        "They often approve too fast to have read, and on those days they push back far less than is usual.",
        {"very often fast": signs.VERY_OFTEN_FAST, "push-back lost on hurried days": signs.LOST_ON_HURRIED_DAYS},
        pushback=reasons.pushback_on_hurried_days,
    ),
    Rule(
        "sudden_change",
        "alert",
        "They have become much faster than they were, and almost never push back when they are too fast.",
        {
            "newly fast": signs.NEWLY_FAST,
            "push-back lost when fast": signs.LOST_WHEN_FAST,
            "push-back low this month": signs.LOW_THIS_MONTH,
        },
        speed=reasons.speed_against_before,
        pushback=reasons.pushback_when_fast,
    ),
    Rule(
        "skips_some",
        "alert",
        "They take time over some long requests but rush others, and almost never push back on the rushed ones.",
        {
            "fast on long requests": signs.FAST_ON_LONG,
            "scattered through sittings": signs.SCATTERED,
            "push-back lost when fast": signs.LOST_WHEN_FAST,
            "push-back down in step": signs.FELL_IN_STEP,
        },
        pushback=reasons.pushback_when_fast,
    ),
    Rule(
        "often_fast",
        "watch",
        "They often approve too fast to have read, but the evidence is not strong enough for an alert.",
        {"often fast": signs.OFTEN_FAST, "push-back in doubt": ~signs.SOME_ON_HURRIED_DAYS},
        title="Quick decisions",
    ),
    Rule(
        "little_pushback",
        "watch",
        "They push back far less than is usual on their gates, which alone does not show haste.",
        {"push-back lost for months": signs.LOST_FOR_MONTHS},
        pushback=reasons.pushback_over_months,
        title="Little push-back",
    ),
    Rule(
        "pushes_back",
        "clear",
        "They push back steadily, and the records show no habit of haste.",
        {"fit to clear": _FIT_TO_CLEAR, "steady push-back": signs.STEADY_PUSHBACK, "seldom fast": ~signs.MAY_BE_FAST},
    ),
    Rule(
        "fast_but_pushes_back",
        "clear",
        "They are often very quick but still push back on those days, like an expert or someone who reads first.",
        {
            "fit to clear": _FIT_TO_CLEAR,
            "steady push-back": signs.STEADY_PUSHBACK,
            "push-back holds on hurried days": signs.USUAL_ON_HURRIED_DAYS,
        },
    ),
    Rule(
        "takes_time",
        "clear",
        "They usually had a request on screen for long enough to read it.",
        {"fit to clear": _FIT_TO_CLEAR, "time to read": signs.TIME_TO_READ},
    ),
    Rule("not_shown", "insufficient_data", "The records show neither a problem nor care.", {}),
)
RULE_BY_ID = {rule.id: rule for rule in RULES}


def apply_rules(
    evidence: pl.DataFrame, policy: Policy, incomplete: Sequence[str] = (), rules: Sequence[Rule] = RULES
) -> pl.DataFrame:
    """For each window and approver, the row of evidence that decides, with its `rule`, `status` and `all_decisions`.

    That is the row for all their gates, unless one gate stands out and is worse. Nobody `incomplete` is cleared.
    """
    overall, stands_out = col("gate").is_null(), col("stands_out")
    status = col("rule").replace_strict({rule.id: rule.status for rule in rules}, return_dtype=pl.String)
    rank = col("status").replace_strict(RANK, return_dtype=pl.Int8)
    # Where a gate kept someone from being cleared, its counts are the ones to show.
    explains = stands_out & (col("rule") == "not_shown")
    return (
        _with_threshold(evidence, policy)
        .with_columns(**signs.SHARED)
        .with_columns(stands_out=~overall & signs.STANDS_OUT, incomplete=col("approver").is_in(incomplete))
        .with_columns(a_gate_stands_out=stands_out.any().over(PERSON), all_decisions=pl.max("decisions").over(PERSON))
        .filter(overall | (stands_out & (col("decisions") < col("all_decisions"))))
        .with_columns(rule=pl.coalesce(pl.when(True, *rule.needs.values()).then(pl.lit(rule.id)) for rule in rules))
        .with_columns(status=status)
        .sort(*PERSON, rank, ~explains, ~overall, -col("brief"), "gate")
        .unique(PERSON, keep="first", maintain_order=True)
    )


def _with_threshold(evidence: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """Over all their gates, a person's threshold is the mean of the gates', weighted by their timed decisions."""
    own, at_a_gate = policy.threshold("fast_share"), col("gate").is_not_null()
    allowed = ((own * MILLION).round().cast(pl.Int64) * col("timed") * at_a_gate).sum().over(PERSON)
    mean = from_millionths(allowed // col("timed").clip(1))
    return evidence.with_columns(threshold=pl.when(at_a_gate | (col("timed") == 0)).then(own).otherwise(mean))
