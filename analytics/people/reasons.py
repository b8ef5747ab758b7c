"""A person's counts in plain sentences. None of them names a person."""

from oversight_health.analytics.people.counts import ONE_LINE_SECONDS
from oversight_health.analytics.people.evidence import Evidence
from oversight_health.analytics.people.signs import FEWEST_DECISIONS, FEWEST_PUSHBACKS
from oversight_health.analytics.scope import much_unknown
from oversight_health.analytics.timing import UNKNOWN_LENGTH_SKIM_SECONDS
from oversight_health.analytics.wording import counted, day_name, duration, percent

NEXT_STEPS = {
    "alert": "Ask how they review these requests, and have a second person check a sample before concluding anything.",
    "watch": "Ask whether they have the time and the facts to judge, as a conversation and not an accusation.",
}
INNOCENT_EXPLANATIONS = (
    "They may read requests elsewhere, in a list, a ticket or a chat, and click through them afterwards.",
    "They may be given the routine requests, or raise objections outside the tool.",
)


def speed(counts: Evidence) -> str:
    """The rest of a sentence that begins with when and where."""
    if not counts.timed:
        return "none of their decisions could be timed"
    of_timed = f"{counts.fast:,} of {counted(counts.timed, 'timed decision')}"
    if counts.unsized == counts.timed:
        return f"{of_timed} were approved within {duration(ONE_LINE_SECONDS)}, too fast for even a one-line request"
    return f"{of_timed} were approved too fast to have been read"


def speed_against_before(counts: Evidence) -> str:
    before = (counts.pooled_fast - counts.fast) / (counts.pooled_timed - counts.timed)
    return f"{speed(counts)}, against {percent(before)} in the months before"


def pushback_this_month(counts: Evidence) -> str:
    if not counts.rated:
        return "The records cannot show how often they push back."
    made = f"They pushed back on {counts.pushbacks:,} of {counted(counts.rated, 'decision')}"
    if counts.unnamed_pushbacks:
        return f"{made}, but {counts.unnamed_pushbacks:,} push-backs at their gates name nobody, and may be theirs."
    if much_unknown(counts.unknown, counts.decisions):
        return f"{made}, but {counts.unknown:,} of their answers could not be understood."
    if 2 * counts.compared < counts.rated:
        return f"{made}, with no unhurried colleague or earlier month to compare against."
    return f"They {_against_expected(counts, counts.seen, counts.compared, counts.expected)}."


def pushback_over_months(counts: Evidence) -> str:
    made = _against_expected(counts, counts.pooled_seen, counts.pooled_compared, counts.pooled_expected)
    return f"Since {day_name(counts.pooled_since)}, they {made}."


def pushback_on_hurried_days(counts: Evidence) -> str:
    figures = counts.pooled_hurried_seen, counts.pooled_hurried_compared, counts.pooled_hurried_expected
    return f"On their hurried days in the last six months, they {_against_expected(counts, *figures)}."


def pushback_when_fast(counts: Evidence) -> str:
    figures = counts.pooled_unread_seen, counts.pooled_unread_compared, counts.pooled_unread_expected
    return f"In the last six months, they {_against_expected(counts, *figures, 'too-fast decision')}."


def _against_expected(counts: Evidence, seen: int, compared: int, expected: float, noun: str = "decision") -> str:
    if counts.pooled_from_colleagues == counts.pooled_compared:
        standard = "colleagues on the same gates would have made"
    elif counts.pooled_from_colleagues:
        standard = "colleagues and earlier months on the same gates suggest"
    else:
        standard = "earlier months on the same gates suggest"
    number = f"about {expected:,.0f}" if expected >= 1 else "less than one"
    return f"made {counted(seen, 'push-back')} in {counted(compared, noun)}, where {standard} {number}"


def may_be_one_line(counts: Evidence) -> str | None:
    """Where most of someone's quick approvals do not count against them, since the requests' length is unknown."""
    if counts.brief <= 2 * counts.fast:
        return None
    return (
        f"{counted(counts.brief, 'approval')} took under {duration(UNKNOWN_LENGTH_SKIM_SECONDS)}, which a one-line "
        "request would explain. Record what was `shown`, or its length, to tell."
    )


def what_it_would_take(counts: Evidence) -> str:
    """Why someone could not be judged, and the next step."""
    by_hand = counts.decisions - counts.scripted
    if counts.shared:
        return "Several people may use this account, so give each their own, or name its one user under `aliases`."
    if much_unknown(counts.unknown, counts.decisions):
        return (
            f"{counts.unknown:,} of their answers could not be understood, or are at a gate that seems misread. "
            "Say what the answers mean under `outcomes` in the settings."
        )
    if by_hand < FEWEST_DECISIONS and counts.scripted:
        return f"{counts.scripted:,} of their {counted(counts.decisions, 'decision')} came too soon to be a person's."
    if by_hand < FEWEST_DECISIONS:
        return f"It takes {FEWEST_DECISIONS} decisions in a month to judge someone, and they made {by_hand}."
    if unsized := may_be_one_line(counts):
        return unsized
    if counts.fast:
        return (
            "There is too little to tell a habit from chance. Have a second person check a sample of their approvals."
        )
    ways = f"steady push-back (at least {FEWEST_PUSHBACKS} edits or refusals), or " if counts.rated else ""
    return f"Judging them takes {ways}a record of when each request was opened. A long wait may only be a queue."
