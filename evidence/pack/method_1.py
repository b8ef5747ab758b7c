"""How method 1 counted, so that its packs can be recounted exactly.

Later methods count some records differently, so this takes no rule or constant from the analytics, and never changes.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil, floor, sqrt
from statistics import median
from typing import Any

import polars as pl

from oversight_health.analytics.periods import ALL, Period

Row = dict[str, Any]

_ANSWERS = ("approved", "edited", "rejected", "responded")
_TIME = pl.coalesce("decided_at", "requested_at", "opened_at")
_Z = 1.6448536269514722


@dataclass(frozen=True)
class _Answer:
    """One person's click, which can cover several records. Times are in seconds."""

    gap: float | None
    wait: float | None
    open: float | None
    skim: float
    reading: float

    @property
    def review(self) -> float | None:
        return min((time for time in (self.gap, self.wait, self.open) if time is not None), default=None)

    @property
    def timed(self) -> bool:
        return self.open is not None or _under(self.gap, 600) or _under(self.wait, 60)

    @property
    def fast(self) -> bool:
        return self.timed and _under(self.review, self.skim)

    @property
    def by_hand(self) -> bool:
        return self.timed and not _under(self.wait, 0.5)


def recount(records: pl.DataFrame, period: str, timezone: str) -> Row:
    """The period's counts, rates and medians, under their keys in the JSON."""
    rows = _rows(records, timezone)
    for actor in _grouped([row for row in rows if row["answered"]], "actor").values():
        _time_answers(actor)
    for approver in _grouped([row for row in rows if row["decision"]], "approver").values():
        _mark_fast(approver)
    span = None if period == ALL else Period.parse(period)
    requests = [row for row in rows if row["request"] and (not span or span.first <= row["day"] <= span.last)]
    queue = _gate(None, requests)
    people = _grouped([row for row in requests if row["decision"]], "approver")
    return {
        "period": period,
        "summary": queue,
        "queue": queue,
        "gates": [_gate(*each) for each in _grouped(requests, "gate").items()],
        "approvers": [_approver(*each) for each in people.items()],
    }


def _rows(records: pl.DataFrame, timezone: str) -> list[Row]:
    def since(start: str) -> pl.Expr:
        took = (pl.col("decided_at") - pl.col(start)).dt.total_microseconds()
        return pl.when((took > 0) | ((took == 0) & (pl.col("decided_at").dt.microsecond() == 0))).then(took / 1e6)

    request = (pl.col("channel") == "approval") & ~pl.col("planted")
    by_a_person = ~pl.col("automatic") & (pl.col("time_precision") == "second") & pl.col("decided_at").is_not_null()
    unattended = (pl.col("opened_at") <= pl.col("requested_at")) & (since("requested_at").round(6) >= 60)
    rows = records.sort(_TIME, "record_id").select(
        *("outcome", "automatic", "refusable", "approver", "batch_id", "shown_words", "wait_is_upper_bound"),
        pl.col("gate").fill_null("(no gate recorded)"),
        day=_TIME.dt.convert_time_zone(timezone).dt.date(),
        at=pl.col("decided_at").dt.epoch("us"),
        actor=pl.coalesce("approver", "source", pl.lit("")),
        request=request,
        decision=request & ~pl.col("automatic") & pl.col("outcome").is_in(_ANSWERS),
        answered=by_a_person & pl.col("outcome").is_in([*_ANSWERS, "unknown"]),
        wait=since("requested_at").round(6),
        open=pl.when(~unattended.fill_null(False)).then(since("opened_at").round(6)),
        answer=None,
        leads=False,
    )
    return rows.to_dicts()


def _time_answers(rows: list[Row]) -> None:
    """Give each of one actor's rows its `answer`. A row `leads` when it is the answer's first on its gate."""
    clicks = list(_clicks(rows))
    busy = {day for day, each in _grouped(rows, "day").items() if len({row["click"] for row in each}) > 250}
    for gap, click in clicks:
        words = [row["shown_words"] for row in click]
        skim = round(sum(6 if count is None else min(round(count * 60 / 500, 6), 12) for count in words), 6)
        wait, opened = (
            max((row[key] for row in click if row[key] is not None), default=None) for key in ("wait", "open")
        )
        all_words = sum(filter(None, words))
        for row in click:
            length = 100 if row["shown_words"] is None else all_words
            reading = max(min(max(round(length * 60 / 238, 6), 10), 60), skim)
            nameless_crowd = row["approver"] is None and row["day"] in busy
            row["answer"] = _Answer(None if nameless_crowd else gap, wait, opened, skim, reading)
        for first, *_ in _grouped(click, "gate").values():
            first["leads"] = True


def _clicks(rows: list[Row]) -> Iterator[tuple[float | None, list[Row]]]:
    """The rows with one `batch_id` or saved within a tenth of a second, with the time since the click before."""
    batch_ends = {(row["batch_id"], row["day"]): row["at"] for row in rows if row["batch_id"] is not None}
    for row in rows:
        row["at"] = batch_ends.get((row["batch_id"], row["day"]), row["at"])
    click: list[Row] = []
    before = None
    for number, row in enumerate(sorted(rows, key=lambda row: row["at"])):
        gap = (row["at"] - click[-1]["at"]) / 1e6 if click else None
        if click and gap != 0 and (not _under(gap, 0.1) or _under(row["wait"], 0.5)):
            yield before, click
            before, click = gap, []
        row["click"] = click[0]["click"] if click else number
        click.append(row)
    yield before, click


def _mark_fast(decisions: list[Row]) -> None:
    """For a person, short requests are not timed, and those opened early enough to skim them all are not fast."""
    to_skim = 0
    for number, row in enumerate(decisions):
        answer = row["answer"] or _Answer(None, None, None, 0, 0)
        opened_ahead = number > 0 and answer.open is not None and _under(answer.gap, answer.open)
        if not opened_ahead:
            to_skim = 0
        if row["leads"] and answer.timed:
            to_skim += round(answer.skim * 1000)
        row["timed"] = row["leads"] and answer.by_hand and answer.skim >= 3
        row["fast"] = row["timed"] and answer.fast and (answer.open is None or answer.open * 1000 < to_skim)


def _gate(name: str | None, requests: Sequence[Row]) -> Row:
    decisions = [row for row in requests if row["decision"]]
    answers = [row["answer"] for row in decisions if row["leads"]]
    reviewed = [answer for answer in answers if answer.review is not None]
    made = [len(rows) for rows in _grouped(decisions, "approver").values()]
    pairs = sum(count * (count - 1) for count in made)
    tells = {
        "approval_rate": _approval_rate(decisions),
        "fast_share": _share(sum(answer.fast for answer in answers), sum(answer.timed for answer in answers)),
        "review_time": _median([answer.review for answer in reviewed]),
        "slow_share": _share(sum(answer.review > answer.reading for answer in reviewed), len(reviewed)),
        "top_approver_share": _share(max(made, default=0), sum(made)),
    }
    return {
        "gate": name,
        "requests": len(requests),
        "decisions": len(decisions),
        "unknown": sum(row["outcome"] == "unknown" and not row["automatic"] for row in requests),
        "unanswered": sum(row["outcome"] in ("expired", "abandoned") and row["refusable"] for row in requests),
        "automatic": sum(row["automatic"] and row["outcome"] != "expired" for row in requests),
        "approvers": len(made),
        "effective_approvers": sum(made) * (sum(made) - 1) / pairs if pairs else None,
        "approval_rate": tells["approval_rate"]["value"],
        "top_approver_share": tells["top_approver_share"]["value"],
        "median_wait_seconds": _median([row["wait"] for row in decisions if row["wait"] is not None])["value"],
        "wait_is_upper_bound": any(row["wait_is_upper_bound"] for row in decisions),
        "tells": tells,
    }


def _approver(name: str, decisions: Sequence[Row]) -> Row:
    reviews = [row["answer"].review for row in decisions if row["leads"] and row["answer"].by_hand]
    return {
        "approver": name,
        "decisions": len(decisions),
        "pushbacks": sum(row["refusable"] and row["outcome"] != "approved" for row in decisions),
        "timed": sum(row["timed"] for row in decisions),
        "fast": sum(row["fast"] for row in decisions),
        "approval_rate": _approval_rate(decisions)["value"],
        "median_review_seconds": _median(reviews)["value"],
    }


def _approval_rate(decisions: Sequence[Row]) -> Row:
    outcomes = [row["outcome"] for row in decisions if row["refusable"]]
    return _share(outcomes.count("approved"), len(outcomes))


def _share(count: int, total: int) -> Row:
    if not total:
        return _median([])
    spread = _Z * sqrt(count * (total - count) / total + _Z**2 / 4)
    low, high = ((count + _Z**2 / 2 + side * spread) / (total + _Z**2) for side in (-1, 1))
    return {"value": count / total, "low": low, "high": high, "decisions": total}


def _median(values: Sequence[float]) -> Row:
    if not values:
        return {"value": None, "low": None, "high": None, "decisions": 0}
    ranked, middle, spread = sorted(values), len(values) / 2, _Z * sqrt(len(values)) / 2
    low, high = ranked[max(floor(middle - spread) - 1, 0)], ranked[min(ceil(middle + spread), len(values) - 1)]
    return {"value": median(ranked), "low": low, "high": high, "decisions": len(values)}


def _grouped(rows: Sequence[Row], key: str) -> dict[Any, list[Row]]:
    """Rows that lack the key are left out."""
    groups = defaultdict(list)
    for row in rows:
        groups[row[key]].append(row)
    groups.pop(None, None)
    return groups


def _under(seconds: float | None, limit: float | None) -> bool:
    return seconds is not None and limit is not None and seconds < limit
