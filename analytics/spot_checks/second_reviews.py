"""From draws and reviewers' verdicts to one second opinion for each drawn approval."""

from dataclasses import dataclass, field
from functools import cache
from typing import Literal

import polars as pl

from oversight_health.analytics.intervals import wilson_high
from oversight_health.analytics.spot_checks.sampling import IS_APPROVAL
from oversight_health.connectors.record import PEOPLE, SCHEMA

Verdict = Literal["approve", "reject", "edit", "unsure"]

DRAWN = pl.Schema({"record_id": pl.String, "draw": pl.String, "part": pl.String, "chance": pl.Float64})
VERDICTS = pl.Schema(
    dict.fromkeys(("record_id", "reviewer", "verdict", "note"), pl.String) | {"may_be": pl.List(pl.String)}
)
DRAWN_FROM = pl.Schema({"day": pl.Date, "approvals": pl.Int64})

FEWEST_REFUSALS = 3

col = pl.col


@dataclass(frozen=True)
class SecondReviews:
    """What was drawn and answered, oldest first."""

    drawn: pl.DataFrame = field(default_factory=DRAWN.to_frame)
    """A row for each record of each `draw`, which is named by its period."""
    verdicts: pl.DataFrame = field(default_factory=VERDICTS.to_frame)
    """`may_be` lists the people in the records that the reviewer is, or may be."""
    drawn_from: pl.DataFrame = field(default_factory=DRAWN_FROM.to_frame)
    """How many approvals of each day a draw could choose among."""
    corrections: pl.DataFrame = field(default_factory=VERDICTS.to_frame)
    """Verdicts that reviewers changed once they could have seen the result. `verdicts` holds the blind ones."""


@dataclass(frozen=True)
class SpotCheckMeasures:
    approvals: pl.DataFrame
    """One row for each drawn approval, sorted by `day`, with the record's `gate`, `approver` and `executed`.

    - `draw`, `part` (`random`, or `person` if it was added for someone in doubt) and its `chance` of being drawn.
    - `reviewer`, `verdict` and `note`: null until someone answers who had no part in it and is not unreliable.
    - `objects`: the reviewer would have rejected or edited it. Null without a verdict, or when they were unsure.
    - `blind_verdict`: where the reviewer has since corrected whether they object, what they said at first.
    - `tested`: the reviewer stopped the past refusals, so their agreeing counts as evidence too.
    - `weight`: how many approvals this one stands for. Null where `objects` is. Any share must be weighted by it.
    """
    reviewers: pl.DataFrame
    """For each `draw` and `reviewer`: the `refusals` they judged and `upheld`, the `approvals` they judged and
    `objected` to, and their `standing`: `tested`, `untested` or `unreliable`."""
    answered: pl.DataFrame
    """The `record_id` and `reviewer` of every verdict that is not an unreliable reviewer's, on refusals too."""
    drawn_from: pl.DataFrame


def involvements(records: pl.DataFrame, record_ids: pl.Series) -> pl.DataFrame:
    """Each `record_id` with every `person` who may not review it: whoever asked for or signed the request."""
    wanted = records.select("record_id", "request_id").filter(col("record_id").is_in(record_ids.implode()))
    people = wanted.join(records.select("request_id", *PEOPLE), on="request_id")
    return pl.concat(people.select("record_id", person=column) for column in PEOPLE).drop_nulls()


def measure_spot_checks(records: pl.DataFrame, given: SecondReviews) -> SpotCheckMeasures:
    """`records` are as `prepare` gives them."""
    return _measured(records, given) if given.drawn.height else _nothing_drawn()


@cache
def _nothing_drawn() -> SpotCheckMeasures:
    """The usual case. Its empty frames take some thirty queries to make, so they are made once."""
    return _measured(pl.DataFrame(schema={**SCHEMA, "day": pl.Date, "decision": pl.Boolean}), SecondReviews())


def _measured(records: pl.DataFrame, given: SecondReviews) -> SpotCheckMeasures:
    drawn = given.drawn.group_by("record_id", maintain_order=True).agg(
        col("draw").first(), col("part").max(), col("chance").max()
    )
    theirs = given.verdicts.explode("may_be").join(
        involvements(records, drawn["record_id"]), left_on=["record_id", "may_be"], right_on=["record_id", "person"]
    )
    verdicts = (
        # A reviewer can go back to a request while still blind, and keeps their place as the first to have given one.
        given.verdicts.group_by("record_id", "reviewer", maintain_order=True)
        .last()
        .join(theirs, on=["record_id", "reviewer"], how="anti", maintain_order="left")
        .join(drawn, on="record_id", maintain_order="left")
        .with_columns(objects=pl.when(col("verdict") != "unsure").then(col("verdict") != "approve"))
    )
    reviewers = _standings(verdicts)
    believed = verdicts.join(reviewers, on=["draw", "reviewer"], maintain_order="left").filter(
        col("standing") != "unreliable"
    )
    opinions = (
        # The first opinion stands, so that asking round cannot make an objection go away.
        believed.sort(col("objects").is_null(), ~col("objects") & (col("standing") != "tested"), maintain_order=True)
        .unique("record_id", keep="first")
        .select("record_id", "reviewer", "verdict", "note", "objects", tested=col("standing") == "tested")
    )
    approvals = (
        records.select("record_id", "day", "gate", "approver", "executed", is_approval=IS_APPROVAL)
        .join(drawn.filter(col("part") != "refusal"), on="record_id", maintain_order="left")
        .filter("is_approval")
        .drop("is_approval")
        .join(_corrected(opinions, given.corrections), on="record_id", how="left", maintain_order="left")
    )
    return SpotCheckMeasures(
        approvals.with_columns(weight=_weight()),
        reviewers,
        believed.select("record_id", "reviewer"),
        given.drawn_from.group_by("day").max().sort("day"),
    )


def _corrected(opinions: pl.DataFrame, corrections: pl.DataFrame) -> pl.DataFrame:
    """A correction changes neither whose opinion counts nor their standing, which only blind verdicts can earn."""
    key = ["record_id", "reviewer"]
    latest = corrections.select(*key, "verdict", "note").unique(key, keep="last")
    # An objection that is withdrawn as unsure stays among the reviewed, so that withdrawing cannot hide a check.
    objects = pl.when(col("verdict") != "unsure").then(col("verdict") != "approve").when("objects").then(False)
    return (
        opinions.with_columns(blind_verdict="verdict")
        .update(latest, on=key)
        .with_columns(pl.when(objects.ne_missing(col("objects"))).then("blind_verdict"), objects=objects)
    )


def _standings(verdicts: pl.DataFrame) -> pl.DataFrame:
    """Judged draw by draw, since someone who was careful in May can click through June."""
    is_test, objects = col("part") == "refusal", col("objects")
    refusals, upheld = col("refusals"), col("upheld")
    passes_them = (refusals >= FEWEST_REFUSALS) & (wilson_high(upheld, refusals) < 0.5)
    tells_them_apart = upheld * col("approvals") > col("objected") * refusals
    stops_them = (upheld >= FEWEST_REFUSALS) & (2 * upheld >= refusals) & tells_them_apart
    return (
        verdicts.group_by("draw", "reviewer", maintain_order=True)
        .agg(
            refusals=objects.filter(is_test).count(),
            upheld=objects.filter(is_test).sum(),
            approvals=objects.filter(~is_test).count(),
            objected=objects.filter(~is_test).sum(),
        )
        .with_columns(col(pl.UInt32).cast(pl.Int64))
        .with_columns(
            standing=pl.when(passes_them)
            .then(pl.lit("unreliable"))
            .when(stops_them)
            .then(pl.lit("tested"))
            .otherwise(pl.lit("untested"))
        )
    )


def _weight() -> pl.Expr:
    """The answered stand in for the unanswered of their month and kind, so that adding approvals of people in doubt
    and leaving them unanswered cannot thin out those people's share."""
    answered, stands_for = col("objects").is_not_null(), 1 / col("chance")
    month = col("day").dt.month_start()
    alike = month, (col("chance") > col("chance").min().over(month, "draw"))
    return pl.when(answered).then(stands_for * (stands_for.sum() / (stands_for * answered).sum()).over(alike)).round(6)
