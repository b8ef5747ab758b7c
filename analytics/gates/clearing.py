"""What earns a gate "no signs found", and what to say when it has or has not."""

from oversight_health.analytics.gates.baselines import RECENT_DAYS
from oversight_health.analytics.gates.gate_signal import FEWEST_DECISIONS, FEWEST_TIMED, GateFigures
from oversight_health.analytics.gates.stamping_signals import how_fast, is_clearly_fast
from oversight_health.analytics.gates.upkeep_signals import CHECK_THE_ANSWERS, seems_misread
from oversight_health.analytics.scope import much_unknown
from oversight_health.analytics.wording import counted, percent

_FEWEST_FAST = 3


def what_cleared(row: GateFigures) -> str:
    if not row.pushback_seen:
        return "Most requests were on screen long enough to read."
    pooled = f", and on {row.recent['considered']:,} of {row.recent['rated']:,} over {RECENT_DAYS} days"
    pooled = pooled if row.pushback_seen is row.recent else ""
    return f"People pushed back on {row.now['considered']:,} of {row.now['rated']:,} decisions{pooled}."


def what_clearing_takes(row: GateFigures) -> str | None:
    """What stands between the gate and "no signs found". None when push-back or time on screen has earned that."""
    if row.reading_seen:
        return _doubt_about_the_answers(row)
    # With too few timed decisions to flag the gate, haste in those few still keeps it from being cleared.
    is_hasty = row.now["fast"] >= _FEWEST_FAST and is_clearly_fast(row.now, row.threshold["fast_share"])
    if (short := why_pushback_falls_short(row)) or not is_hasty:
        return short
    return (
        f"{row.now['fast']:,} of {row.now['timed']:,} timed decisions were approved {how_fast(row.now['unsized'])}, "
        f"but it takes {FEWEST_TIMED} timed decisions to judge. Record when each request was opened, or have a second "
        "person check a sample of approvals."
    )


def _doubt_about_the_answers(row: GateFigures) -> str | None:
    n = row.now
    if much_unknown(n["unknown"], n["decisions"]):
        return (
            f"{n['unknown']:,} of {n['unknown'] + n['decisions']:,} answers are unknown, and any of them may "
            "have been a refusal. Map them with `outcomes` in the settings, or record answers with the recorder."
        )
    # A misread gate's refusals would otherwise pass for the whole queue's push-back.
    if (here := seems_misread(row)) or any(map(seems_misread, row.gates)):
        where = "" if here else " at one gate or more"
        return f"Next to nothing is approved{where}, so the answers have probably been misread. {CHECK_THE_ANSWERS}"
    return None


def why_pushback_falls_short(row: GateFigures) -> str | None:
    """Why the answers given do not show that people push back, or None when they do."""
    n = row.now
    if doubt := _doubt_about_the_answers(row):
        return doubt
    if not n["decisions"] and n["automatic"]:
        return (
            f"No person made a decision in this period: rules or bots answered {n['automatic']:,} of its "
            f"{counted(n['requests'], 'request')}."
        )
    if not n["decisions"]:
        return "No person made a decision in this period. Choose another period, or check that the sources are current."
    if not n["rated"]:
        return (
            "There is no approval rate, because a refusal leaves no trace here. "
            "Have the agent's developers ask with interrupt(), or log refusals too."
        )
    if row.pushback_seen:
        return None
    dismissed = n["pushbacks"] - n["considered"]
    instant = f", besides {dismissed:,} that came too soon for anyone to have looked" if dismissed else ""
    has = (
        f"This period has {counted(n['rated'], 'decision')} and {counted(n['considered'], 'push-back')} "
        f"({percent(n['considered'] / n['rated'])}){instant}."
    )
    if n["rated"] < FEWEST_DECISIONS:
        return f"{has} It takes {FEWEST_DECISIONS} decisions to judge, so choose a longer period."
    if 2 * n["opened"] >= n["decisions"]:
        return f"{has} Neither that nor time on screen shows that people read, so have a second person check a sample."
    return f"{has} That is too little to show that people read, so record when each request was opened."
