"""What earned a gate "no signs found", or what that would take."""

from oversight_health.analytics.gates.baselines import RECENT_DAYS
from oversight_health.analytics.gates.gate_rules import FEWEST_DECISIONS, FEWEST_PUSHBACKS, FEWEST_TIMED, Figures
from oversight_health.analytics.timing import UNKNOWN_LENGTH_SKIM_SECONDS
from oversight_health.analytics.wording import counted, duration, percent

CHECK_THE_ANSWERS = (
    "Compare a few records with the source, and say what its answers mean under `outcomes` in the settings."
)


def how_fast(unsized: int) -> str:
    """What can be said of fast decisions, of which `unsized` were on requests of unknown length."""
    if unsized:
        return (
            f"within seconds (under {duration(UNKNOWN_LENGTH_SKIM_SECONDS)} where the request's length is not recorded)"
        )
    return "faster than the request can be skimmed"


def what_cleared(row: Figures) -> str:
    if not row["pushback_seen"]:
        return "Opening times show that requests were on screen long enough to read."
    pooled = f", and on {row['recent_considered']:,} of {row['recent_rated']:,} over {RECENT_DAYS} days"
    pooled = pooled if row["pushback_pooled"] else ""
    return f"People pushed back on {row['considered']:,} of {row['rated']:,} decisions{pooled}."


def what_clearing_takes(row: Figures) -> str | None:
    """None when push-back or opening times earn it."""
    if row["reading_seen"] and not row["too_many_unknown"] and not row["seems_misread"]:
        return None
    if (short := why_pushback_falls_short(row)) or not row["haste_suspected"]:
        return short
    return (
        f"{row['fast']:,} of {row['timed']:,} timed decisions came {how_fast(row['unsized'])}, and judging "
        f"that takes {FEWEST_TIMED}. Record opening times, or re-review a sample of approvals."
    )


def why_pushback_falls_short(row: Figures) -> str | None:
    """Why the answers given do not show that people push back, or None when they do."""
    if row["too_many_unknown"]:
        return (
            f"{row['unknown']:,} of {row['unknown'] + row['decisions']:,} answers are unknown, and any of them may "
            "have been a refusal. Map them with `outcomes` in the settings, or record answers with the recorder."
        )
    if row["seems_misread"]:
        where = "" if row["rarely_approved_severity"] else " at one gate or more"
        return f"Next to nothing is approved{where}, so the answers have probably been misread. {CHECK_THE_ANSWERS}"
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
    dismissed = row["pushbacks"] - row["considered"]
    instant = f", besides {dismissed:,} that came too soon for anyone to have looked" if dismissed else ""
    return (
        f"Judging takes {FEWEST_DECISIONS} decisions, with either {FEWEST_PUSHBACKS} or more push-backs (clearly over "
        f"2% of them) or opening times that show reading. This period has {counted(row['rated'], 'decision')} and "
        f"{counted(row['considered'], 'push-back')} ({percent(row['considered'] / row['rated'])}){instant}."
    )
