"""A gate's past answers, and what a rule would have done to them."""

import math
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import polars as pl
from scipy.special import betaincinv

from oversight_health.analytics.ask_when import Arguments, asks
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.frames import engine_for
from oversight_health.analytics.gates.gate_signal import FEWEST_PUSHBACKS, FEWEST_TIMED, IS_BRIEF
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.scope import IS_REQUEST
from oversight_health.analytics.timing import READING_WORDS_A_MINUTE, SITTING_GAP_SECONDS, TYPICAL_WORDS

_EVIDENCE_DAYS = 365
# Someone who pushes back on less than this has not shown that they read.
_LEAST_PUSHBACK = 0.005

col = pl.col

# Of the requests that a rule would let through, this share still goes to a person, so that the rule stays measured.
RANDOM_SHARE = 0.05
_CONFIDENCE = 0.95


@dataclass(frozen=True, repr=False)
class GatePast:
    gate: str
    rows: pl.DataFrame
    """From `past_answers`."""
    period: Period
    month: Period
    """The month in which savings are counted."""

    @cached_property
    def arguments(self) -> Arguments:
        return Arguments(self.rows["parameters"])

    @property
    def is_current(self) -> pl.Series:
        return self.rows["day"] >= self.period.first

    @cached_property
    def is_later(self) -> pl.Series:
        """The rows kept back for testing: those from the middle of the evidence on."""
        so_far = self.rows["evidence"].cum_sum()
        return 2 * so_far > so_far[-1] if so_far[-1] else 2 * pl.int_range(len(so_far), eager=True) >= len(so_far)


def evidence_for(period: Period) -> Period:
    return period.trailing(_EVIDENCE_DAYS)


def past_answers(assessment: Assessment, window: Period) -> pl.DataFrame:
    """People's answers in the window, in time order, with these columns beside some of the record's:

    - `counts`: the one row that stands for its request, where a refusal could have shown.
    - `opposed`: someone pushed back on the request, or may have, or a second reviewer would not have approved it.
    - `evidence`: it counts, and was opposed or read. A stamped approval says nothing about its request.
    - `seconds`: the review time that it cost, which is `estimated` from its length without time on screen.
    """
    unknown = IS_REQUEST & (col("outcome") == "unknown") & ~col("automatic") & col("refusable")
    # A second reviewer's agreeing counts only once they have shown that they stop bad requests.
    second = assessment.second_reviews.filter(col("objects") | (col("tested") & col("objects").is_not_null()))
    on_screen = col("open_seconds").is_not_null()
    reading = col("shown_words").fill_null(TYPICAL_WORDS) * 60 / READING_WORDS_A_MINUTE
    rows = (
        rows_in(assessment.measures.scope.records, window)
        .lazy()
        .filter(col("decision") | unknown)
        .select(
            *("record_id", "request_id", "thread_id", "pause_id", "batch_id", "gate", "day", "outcome", "approver"),
            *("parameters", "requested_at", "decided_at", "time_precision", "wait_seconds", "decision", "pushback"),
            "machine",
            counts=col("rated") | unknown,
            opposed=col("pushback") | unknown | col("record_id").is_in(second.filter("objects")["record_id"].implode()),
            seen_again=col("record_id").is_in(second["record_id"].implode()),
            hurried=(IS_BRIEF.fill_null(False) | col("machine")) & ~col("pushback"),
            timed=col("review_seconds").is_not_null() & (on_screen | col("timed")),
            estimated=~on_screen,
            # A tab left open over lunch is not an hour of review.
            seconds=pl.when(on_screen)
            .then(col("review_seconds").clip(0, SITTING_GAP_SECONDS) * col("leads_answer"))
            .otherwise(pl.min_horizontal(reading, "review_seconds", SITTING_GAP_SECONDS)),
        )
        .collect(engine=engine_for(assessment.records))
    )
    rows = rows.with_columns(read=_was_read(rows, assessment) | col("seen_again"))
    if rows["request_id"].n_unique() < rows.height:
        request = ("gate", "thread_id", "request_id")
        rows = rows.with_columns(
            col("opposed", "read").any().over(request), counts=col("counts") & pl.struct(request).is_first_distinct()
        )
    return rows.with_columns(evidence=col("counts") & (col("opposed") | col("read")))


def _was_read(rows: pl.DataFrame, assessment: Assessment) -> pl.Series:
    """Not hurried, by someone who was not hurrying that month, and either seen on screen or by someone who does
    push back. Where records name nobody, a gate's answers count as one person's."""
    flagged = [
        f"{month.label} {person.approver}"
        for month in assessment.months
        for person in month.approvers
        if person.status in ("alert", "watch")
    ]
    rows = rows.select(
        *("approver", "gate", "hurried", "timed", "estimated"),
        considered=col("pushback") & ~col("machine"),
        month=col("day").dt.month_start(),
        who=pl.coalesce("approver", "gate"),
    )
    stint = ["who", "gate", "month"]
    timed, hurried = col("timed").sum(), (col("timed") & col("hurried")).sum()
    stints = rows.group_by(stint).agg(
        pl.first("approver"), pl.sum("considered"), answers=pl.len(), timed=timed, hurried=hurried
    )
    pushbacks, answers = (col(name).sum().over("who") for name in ("considered", "answers"))
    # A short gap times a decision, and a long one does not, so a few quick ones must not stand for the month.
    hurrying = (col("timed") >= FEWEST_TIMED) & (
        col("hurried") > assessment.policy.threshold("fast_share") * pl.max_horizontal("timed", col("answers") / 2)
    )
    is_flagged = pl.format("{} {}", col("month").dt.strftime("%Y-%m"), "approver").is_in(flagged).fill_null(False)
    stints = stints.select(
        *stint,
        stamping=hurrying | is_flagged,
        pushes_back=(pushbacks >= FEWEST_PUSHBACKS) & (pushbacks >= _LEAST_PUSHBACK * answers),
    )
    read = ~col("hurried") & ~col("stamping") & (~col("estimated") | col("pushes_back"))
    return rows.join(stints, on=stint, how="left", maintain_order="left").select(read).to_series()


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
