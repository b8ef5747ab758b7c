"""A gate's past answers, with what each cost and whether it shows anything about its request."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from oversight_health.analytics.argument_values import Arguments
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.gates.clearing import FEWEST_PUSHBACKS
from oversight_health.analytics.gates.signals import FEWEST_TIMED, IS_BRIEF
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.analytics.scope import IS_REQUEST
from oversight_health.analytics.timing import READING_WORDS_A_MINUTE, SITTING_GAP_SECONDS, TYPICAL_WORDS

_EVIDENCE_DAYS = 365
# Someone who pushes back on less than this has not shown that they read.
_LEAST_PUSHBACK = 0.005

col = pl.col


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
        .collect()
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
