"""A verdict in plain sentences with the counts. None of them names a person."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Any

from oversight_health.analytics.people.counts import LONG_WORDS
from oversight_health.analytics.people.rules import FEWEST_DECISIONS, FEWEST_PUSHBACKS
from oversight_health.analytics.periods import Period
from oversight_health.analytics.timing import SHORTEST_WORDS
from oversight_health.analytics.wording import counted, day_name, percent

Evidence = Mapping[str, Any]
"""One row of `with_statuses`."""

NEXT_STEPS = {
    "alert": (
        "Ask how they review these requests, and rule out the innocent explanations before concluding anything. "
        "Have a second person re-review a sample of their fast approvals, and check whether they have too many."
    ),
    "watch": (
        "Invite a conversation about how these requests reach them and whether they have the time and the facts to "
        "judge. This is not an accusation: careful people are often on watch for a month."
    ),
}


@dataclass(frozen=True)
class Explanation:
    message: str
    reasons: tuple[str, ...]
    innocent_explanations: tuple[str, ...]


def explain(row: Evidence, window: Period, onset: date | None) -> Explanation:
    speed, pushback = _speed(row, _when(window)), _pushback(row)
    if row["status"] == "insufficient_data":
        return Explanation("", (*_what_it_would_take(row), speed, pushback), ())
    if row["status"] == "clear":
        return Explanation("", (speed, pushback, *_why_clear(row)), ())

    since = f"Since {day_name(row['pooled_since'])}"
    lost = list(_lost_pushback(row, since))
    reasons = (
        speed,
        *_pattern_of_haste(row, since, onset),
        pushback,
        *lost,
        *_unknown_answers(row),
        *_why_only_watch(row),
    )
    # The month's own push-back leads the message only when it is low enough to make the point.
    plain = row["expected"] >= FEWEST_PUSHBACKS and 2 * row["seen"] <= row["expected"]
    telling = lost[0] if lost and not plain else pushback
    opening = "Worth a conversation, not a conclusion. " if row["status"] == "watch" else ""
    return Explanation(f"{opening}{speed} {telling}", reasons, tuple(_innocent_explanations(row, onset)))


@lru_cache
def _when(window: Period) -> str:
    return f"In {window.title}" if window == Period.month(window.first) else f"From {window.title}"


def _speed(row: Evidence, when: str) -> str:
    if not row["timed"]:
        return f"{when}, the records do not show whether any of their decisions was too fast."
    return (
        f"{when}, {row['fast']:,} of {counted(row['timed'], 'timed decision')} came faster than the request can be "
        "skimmed."
    )


def _pushback(row: Evidence) -> str:
    if not row["rated"]:
        return "A refusal cannot show on the gates they decide, so their push-back is not known."
    if not row["comparable"]:
        nobody = 2 * row["compared"] < row["rated"]
        ending = ", with no unhurried colleague or earlier month to compare against" if nobody else ""
        if row["unnamed_pushbacks"]:
            ending = f", but {row['unnamed_pushbacks']:,} push-backs at their gates name nobody, and may be theirs"
        return f"They pushed back on {row['pushbacks']:,} of {counted(row['rated'], 'decision')}{ending}."
    return f"They {_against_expected(row, '', 'decision')}"


def _against_expected(row: Evidence, prefix: str, noun: str) -> str:
    compared, expected = row[f"{prefix}compared"], row[f"{prefix}expected"]
    noun = noun if compared == row[f"{prefix}rated"] else f"comparable {noun}"
    number = f"about {expected:,.0f}" if expected >= 1 else "less than one"
    reach = "pooled_" if prefix else ""
    if row[f"{reach}from_colleagues"] == row[f"{reach}compared"]:
        standard = "colleagues on the same gates would have made"
    elif row[f"{reach}from_colleagues"]:
        standard = "colleagues and earlier months on the same gates suggest"
    else:
        standard = "earlier months on the same gates suggest"
    seen = counted(row[f"{prefix}seen"], "push-back")
    return f"made {seen} in {counted(compared, noun)}, where {standard} {number}."


def _pattern_of_haste(row: Evidence, since: str, onset: date | None) -> Iterator[str]:
    if not row["quick_now"]:
        return
    if not row["quick_by_itself"] and row["recent_timed"] > row["timed"]:
        yield f"With the two months before, {row['recent_fast']:,} of {row['recent_timed']:,} were that fast."
    if row["haste_on_long"]:
        long = f"timed decisions on long requests ({LONG_WORDS} words or more)"
        if row["long_timed"] >= FEWEST_DECISIONS:
            yield f"That includes {row['long_fast']:,} of their {row['long_timed']:,} {long}."
        else:
            yield f"{since}, {row['pooled_long_fast']:,} of their {row['pooled_long_timed']:,} {long} were that fast."
    if row["haste_when_busy"]:
        fast, timed = row["pooled_busy_fast"], row["pooled_busy_timed"]
        other = (row["pooled_fast"] - fast) / (row["pooled_timed"] - timed)
        yield (
            f"It goes with workload. {since}, {fast:,} of {timed:,} were that fast on their busy days "
            f"({percent(fast / timed)}), against {percent(other)} on other days."
        )
    if row["haste_is_new"]:
        fast, timed = row["pooled_fast"] - row["fast"], row["pooled_timed"] - row["timed"]
        yield f"In the months before, {fast:,} of {timed:,} were that fast ({percent(fast / timed)})."
    if onset:
        yield f"The run of fast decisions began around {day_name(onset)}."


def _lost_pushback(row: Evidence, since: str) -> Iterator[str]:
    seen, compared = row["pooled_seen"] - row["seen"], row["pooled_compared"] - row["compared"]
    # The sign also holds for someone who never pushed back, and then nothing fell.
    if row["lost_since_before"] and seen * row["compared"] > 2 * row["seen"] * compared:
        yield (
            f"Their push-back fell from {seen:,} of {counted(compared, 'decision')} in the months before to "
            f"{row['seen']:,} of {row['compared']:,}."
        )
    if (row["lost_overall"] or row["far_below"]) and row["pooled_compared"] > row["compared"]:
        yield f"{since}, they {_against_expected(row, 'pooled_', 'decision')}"
    elif row["lost_when_hurried"] or (row["status"] == "alert" and row["lower_when_hurried"]):
        yield f"{since}, on days of mostly fast approvals, they {_against_expected(row, 'pooled_hurried_', 'decision')}"
    if row["lost_when_fast"] and row["quick_now"]:
        yield f"{since}, they {_against_expected(row, 'pooled_fast_', 'fast decision')}"


def _why_only_watch(row: Evidence) -> Iterator[str]:
    if row["status"] == "watch" and row["quick_now"]:
        yield "The evidence is not strong enough on both speed and push-back to say more, or to rule haste out."
    elif row["status"] == "watch":
        yield "The records do not show haste, so this rests on push-back alone."


def _why_clear(row: Evidence) -> Iterator[str]:
    if row["quick_now"] and row["still_pushes_back"]:
        yield "They are often fast but still push back, as someone does who reads first and clicks afterwards."
    elif not row["pushes_back"]:
        yield f"Opening times on {counted(row['opened'], 'decision')} show that they usually had time to read."
    elif row["pushbacks"] < FEWEST_PUSHBACKS:
        yield f"With the two months before, they pushed back on {row['recent_pushbacks']:,} of {row['recent_rated']:,}."


def _unknown_answers(row: Evidence) -> Iterator[str]:
    if row["too_many_unknown"]:
        yield (
            f"{row['unknown']:,} of their {row['unknown'] + row['decisions']:,} answers could not be understood and "
            "may be refusals. Say what those answers mean under `outcomes` in the settings."
        )


def _what_it_would_take(row: Evidence) -> Iterator[str]:
    if row["gap"]:
        yield row["gap"]
    elif row["too_many_unknown"]:
        yield from _unknown_answers(row)
    elif row["decisions"] < FEWEST_DECISIONS:
        yield f"It takes {FEWEST_DECISIONS} decisions in a month to judge someone, and they made {row['decisions']}."
    elif row["quick_now"]:
        yield (
            "Some decisions were fast, but there are too few to tell haste from chance. Another month of decisions, "
            "or a re-review of a sample of their approvals, would settle it."
        )
    else:
        ways = f"steady push-back (at least {FEWEST_PUSHBACKS} edits or refusals) or " if row["rated"] else ""
        yield (
            f"The records show neither haste nor reading, and a long wait may only be a queue. It would take {ways}"
            f"opening times for most of their decisions, on {FEWEST_DECISIONS} or more requests of at least "
            f"{SHORTEST_WORDS} words."
        )


def _innocent_explanations(row: Evidence, onset: date | None) -> Iterator[str]:
    if row["quick_now"]:
        yield "They may read requests elsewhere, in a list, a ticket or a chat, and click through them afterwards."
        yield "Several people or a script may share this account, which makes the gaps between decisions look short."
    if row["haste_when_busy"]:
        yield "On busy days they may be given more than anyone could read. That is a matter for the rota."
    if onset or row["haste_is_new"]:
        yield "Their role, the requests or the agent may have changed, leaving less to object to."
    yield "They may be given routine requests, or ones that somebody else has already checked."
    yield "They may raise objections outside the tool, so that only the corrected request is recorded."
