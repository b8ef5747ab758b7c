"""How long each decision could have taken, set against how long its request takes to read."""

from datetime import datetime

import polars as pl

from oversight_health.analytics.frames import engine_for, true_at
from oversight_health.connectors.record import ANSWERED, PUSHBACK

SKIMMING_WORDS_A_MINUTE = 500
READING_WORDS_A_MINUTE = 238
# Decision time grows more slowly than length, so a long request is not expected to take proportionally long.
LONGEST_SKIM_SECONDS = 12
UNKNOWN_LENGTH_SKIM_SECONDS = 6
TYPICAL_WORDS = 100
# A shorter request is taken in about as quickly as a button is pressed, so its time shows nothing either way.
SHORTEST_WORDS = 25
SLOW_SECONDS = (10, 60)

# A longer gap is a break, and a longer wait is mostly queue: neither says anything about attention.
SITTING_GAP_SECONDS = 600
ATTENDED_WAIT_SECONDS = 60
MACHINE_SECONDS = 0.5
# No hand clicks twice this quickly, or keeps up that pace. Such rows are one click that a server is saving.
_ONE_CLICK_SECONDS = 0.1
_SAVING_PACE_SECONDS = 0.75
# An opening this close to its request, or to the gate's usual delay, is when a card was posted.
_POSTING_SECONDS = 3
_RECENT_OPENINGS = 9

# Without names, several people's clicks interleave. Past this many answers a day, one in ten would land within
# a skim of the last by chance.
_BUSIEST_NAMELESS_DAY = 250


def skimming_seconds(words: int) -> float:
    return words * 60 / SKIMMING_WORDS_A_MINUTE


def as_they_stood(records: pl.DataFrame, as_of: datetime) -> pl.DataFrame:
    """The records at a moment: later requests are left out, and later answers are still pending."""
    later = pl.col("decided_at") > as_of
    if not records.select((later | (pl.col("requested_at") > as_of)).any()).item():
        return records
    # A run has no time of its own, but it cannot have come before the last signature on its request.
    unfinished = (pl.max_horizontal("requested_at", "decided_at") > as_of).any().over("gate", "thread_id", "request_id")
    records = records.with_columns(executed=pl.when(~unfinished).then("executed"))
    return records.filter(pl.min_horizontal("requested_at", "opened_at", "decided_at") <= as_of).with_columns(
        pl.when(later).then(None).otherwise(pl.col("approver", "comment", "on_timeout")).name.keep(),
        pl.when(pl.col("opened_at") <= as_of).then("opened_at"),
        outcome=pl.when(later).then(pl.lit("pending", records.schema["outcome"])).otherwise("outcome"),
        automatic=pl.col("automatic") & ~later.fill_null(False),
        decided_at=pl.when(~later).then("decided_at"),
    )


def with_timing(records: pl.DataFrame) -> pl.DataFrame:
    """Add these columns to records from `prepare`, in time order. All but the first are null or false on
    rows that no person answered and on rows whose times are coarser than a second.

    - `wait_seconds`: decided minus requested; null when that is negative, or one time is a copy of the other.
    - `gap_seconds`: since the same person's previous answer on any gate or channel; null on a shared account.
    - `open_seconds`: decided minus opened; null when the opening only follows the request by a constant.
    - `review_seconds`: the least of those three, which is the longest that the approver can have looked; null
      at machine speed.
    - `review_words`, `skim_seconds`, `reading_seconds`: the length of all that the answer covered, the time to
      skim it, and the time past which a review counts as slow.
    - `leads_answer`: the one row that stands for its answer on its gate, so that a batch counts once.
    - `timed`: the row leads its answer, and its review time says something about attention.
    - `fast`: timed, quicker than a skim, and no refusal.
    - `machine`: answered sooner after the request than a person can react.
    """
    records = records.with_columns(wait_seconds=_seconds_since("requested_at"))
    answered = (
        pl.col("outcome").is_in([*ANSWERED, "unknown"])
        & ~pl.col("automatic")
        & (pl.col("time_precision") == "second")
        & pl.col("decided_at").is_not_null()
    )
    words = pl.col("shown_words")
    rows = (
        records.with_columns(posted=_is_posting_time(records))
        .lazy()
        .with_row_index("row")
        .filter(answered)
        .select(
            *("row", "day", "gate", "batch_id", "decided_at", "wait_seconds", "shared"),
            actor=pl.coalesce("approver", "source", pl.lit("")).cast(pl.Categorical),
            named=pl.col("approver").is_not_null(),
            refused=pl.col("outcome").is_in(PUSHBACK),
            open_seconds=pl.when(~pl.col("posted")).then(_seconds_since("opened_at")),
            # Nobody can have read a card before it was posted, so that is where its wait begins.
            posted_seconds=pl.when("posted").then(_seconds_since("opened_at")),
            review_words=words,
            skim_seconds=(words * 60 / SKIMMING_WORDS_A_MINUTE)
            .round(6)
            .clip(upper_bound=LONGEST_SKIM_SECONDS)
            .fill_null(UNKNOWN_LENGTH_SKIM_SECONDS),
        )
        .collect(engine=engine_for(records))
    )
    timing = _review_times(_answers(rows))
    # Where each record's row is in `timing`, or null. Gathering by it is far quicker than a join.
    places = pl.repeat(None, records.height, dtype=pl.UInt32, eager=True).scatter(
        timing["row"], pl.int_range(timing.height, dtype=pl.UInt32, eager=True)
    )
    return records.hstack(timing.drop("row")[places].with_columns(pl.col(pl.Boolean).fill_null(False)))


def _is_posting_time(records: pl.DataFrame) -> pl.Series:
    """Whether each `opened_at` only follows its request by a constant, as when it marks a card being posted."""
    if not records["opened_at"].count():
        return pl.repeat(False, records.height, eager=True)
    delay, gate = pl.col("delay"), ("source", "gate")
    openings = (
        records.select(*gate, "requested_at", "opened_at")
        .lazy()
        .with_row_index("row")
        .drop_nulls(["requested_at", "opened_at"])
        .select(
            "row",
            pl.col(gate).cast(pl.Categorical),
            minute=pl.col("requested_at").dt.truncate("1m"),
            delay=_seconds(pl.col("opened_at") - pl.col("requested_at")),
        )
        .collect(engine=engine_for(records))
    )
    # Requests that came together may be opened together by a person, so each minute's requests count once.
    first = pl.col("minute").is_first_distinct()
    usual = delay.filter(first).rolling_median(_RECENT_OPENINGS, min_samples=1).shift().gather(first.cum_sum() - 1)
    posted = (delay <= _POSTING_SECONDS) | ((delay - usual).abs() <= _POSTING_SECONDS)
    rows = [at_gate.filter(posted)["row"] for at_gate in openings.partition_by(gate)]
    return true_at(pl.concat([openings["row"].clear(), *rows]), records.height)


def _seconds_since(start: str) -> pl.Expr:
    seconds = _seconds(pl.col("decided_at") - pl.col(start))
    # Times that agree to a fraction of a second are one time written twice. Whole seconds can agree by chance.
    copied = (seconds == 0) & (pl.col("decided_at").dt.microsecond() > 0)
    return pl.when(seconds >= 0, ~copied).then(seconds)


def _seconds(duration: pl.Expr) -> pl.Expr:
    # Polars divides a long column and a single row differently in the last digit, and verdicts must not depend on that.
    return (duration.dt.total_microseconds() / 1e6).round(6)


def _answers(rows: pl.DataFrame) -> pl.DataFrame:
    """Group rows into answers: one person's rows with one `batch_id`, or saved by one click.

    The rows come in time order. An `answer` is numbered by its first `row`.
    """
    if rows["batch_id"].null_count() < rows.height:
        batch_time = pl.col("decided_at").max().over("actor", "batch_id", "day")
        rows = rows.with_columns(pl.when(pl.col("batch_id").is_null()).then("decided_at").otherwise(batch_time))
        rows = rows.sort("decided_at", maintain_order=True)
    rows = rows.with_columns(gap_seconds=_seconds(pl.col("decided_at").diff().over("actor")))
    gap, wait = pl.col("gap_seconds"), pl.col("wait_seconds")
    rows = rows.with_columns(
        machine=(wait < MACHINE_SECONDS).fill_null(False) | _averages_under(MACHINE_SECONDS, "wait_seconds", rows),
        saving=(gap < _ONE_CLICK_SECONDS) | _averages_under(_SAVING_PACE_SECONDS, "gap_seconds", rows),
    )
    # A script that answers each request as it comes gives many answers, however close together.
    same_answer = ((gap == 0) | (pl.col("saving") & ~pl.col("machine"))).fill_null(False)
    rows = rows.with_columns(answer=pl.when(~same_answer).then("row"), leads_answer=True)
    rows = rows.with_columns(pl.col("answer").forward_fill().over("actor"))

    answer = pl.col("answer")
    in_batch = rows.select(answer.is_in(answer.filter(answer != pl.col("row")).implode())).to_series()
    batches = rows.filter(in_batch).with_columns(
        pl.col("gap_seconds").first().over("answer"),
        # Reading can have begun as soon as the first request came or was opened.
        pl.col("wait_seconds", "open_seconds", "posted_seconds").max().over("answer"),
        pl.col("machine", "refused").all().over("answer"),
        pl.when(pl.col("review_words").is_not_null()).then(pl.col("review_words").sum().over("answer")),
        pl.col("skim_seconds").sum().over("answer").round(6),
        leads_answer=pl.struct("answer", "gate").is_first_distinct(),
    )
    return pl.concat([rows.filter(~in_batch), batches])


def _averages_under(limit: float, column: str, rows: pl.DataFrame) -> pl.Series:
    """Whether a time is a second at most, and the actor's such times average under the limit up to that day's end.

    In a log of whole seconds a steady 0.3 s reads as 0, 0, 1, 0, and only the average shows what it was.
    """
    brief = rows.select("actor", "day", seconds=column).with_row_index("place").filter(pl.col("seconds") <= 1)
    so_far = (pl.col("seconds").cum_sum() / pl.col("seconds").cum_count()).over("actor").round(6)
    under = brief.with_columns(mean=so_far).filter(pl.col("mean").last().over("actor", "day") < limit)
    return true_at(under["place"], rows.height)


def _review_times(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.with_columns(pl.when(~pl.col("shared")).then("gap_seconds"))
    if not rows["named"].all():
        readable = pl.col("named") | (pl.col("answer").n_unique().over("actor", "day") <= _BUSIEST_NAMELESS_DAY)
        rows = rows.with_columns(pl.when(readable).then("gap_seconds"))
    waited, by_hand = pl.min_horizontal("wait_seconds", "posted_seconds"), ~pl.col("machine")
    review = pl.when(by_hand).then(pl.min_horizontal("open_seconds", waited, "gap_seconds"))
    informative = (
        pl.col("open_seconds").is_not_null()
        | (pl.col("gap_seconds") < SITTING_GAP_SECONDS)
        | (waited < ATTENDED_WAIT_SECONDS)
    )
    timed = pl.col("leads_answer") & informative & by_hand
    reading = pl.col("review_words").fill_null(TYPICAL_WORDS) * 60 / READING_WORDS_A_MINUTE
    return rows.select(
        *("row", "gap_seconds", "review_words", "skim_seconds", "leads_answer", "machine"),
        open_seconds=pl.when(by_hand).then("open_seconds"),
        review_seconds=review,
        reading_seconds=pl.max_horizontal(reading.round(6).clip(*SLOW_SECONDS), "skim_seconds"),
        timed=timed,
        fast=timed & (review < pl.col("skim_seconds")) & ~pl.col("refused"),
    )
