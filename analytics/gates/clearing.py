"""What earned a gate "no signs found", or what that would take."""

from oversight_health.analytics.gates.rules import FEWEST_DECISIONS, FEWEST_PUSHBACKS, FEWEST_TIMED, Figures
from oversight_health.analytics.gates.windows import RECENT_DAYS
from oversight_health.analytics.wording import counted, percent


def what_cleared(row: Figures) -> str:
    if not row["pushback_seen"]:
        return "Opening times show that requests were on screen long enough to read."
    pooled = f", and on {row['recent_pushbacks']:,} of {row['recent_rated']:,} over {RECENT_DAYS} days"
    return f"People pushed back on {row['pushbacks']:,} of {row['rated']:,} decisions{pooled * row['pushback_pooled']}."


def what_clearing_takes(row: Figures) -> str | None:
    """None when push-back or opening times earn it."""
    if row["reading_seen"] and not row["too_many_unknown"]:
        return None
    if (short := why_pushback_falls_short(row)) or not row["haste_suspected"]:
        return short
    return (
        f"{row['fast']:,} of {row['timed']:,} timed decisions came faster than the request can be skimmed, and judging "
        f"that takes {FEWEST_TIMED}. Record opening times, or re-review a sample of approvals."
    )


def why_pushback_falls_short(row: Figures) -> str | None:
    """Why the answers given do not show that people push back, or None when they do."""
    if row["too_many_unknown"]:
        return (
            f"{row['unknown']:,} of {row['unknown'] + row['decisions']:,} answers are unknown, and any of them may "
            "have been a refusal. Map them with `outcomes` in the settings, or record answers with the recorder."
        )
    if not row["decisions"] and row["automatic"]:
        return (
            f"No person made a decision in this period: rules or bots answered {row['automatic']:,} of its "
            f"{counted(row['requests'], 'request')}."
        )
    if not row["decisions"]:
        return "No person made a decision in this period. Choose another period, or check that the sources are current."
    if not row["rated"]:
        return (
            "A refusal leaves no trace at a static pause or approve-only gate, so it has no approval rate. "
            "Ask with interrupt(), or log refusals too, to make them visible."
        )
    if row["pushback_seen"]:
        return None
    return (
        f"Judging takes {FEWEST_DECISIONS} decisions, with either {FEWEST_PUSHBACKS} or more push-backs (clearly over "
        f"2% of them) or opening times that show reading. This period has {counted(row['rated'], 'decision')} and "
        f"{counted(row['pushbacks'], 'push-back')} ({percent(row['pushbacks'] / row['rated'])})."
    )
