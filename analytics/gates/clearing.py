"""What earns a gate "no signs found", and what to say when it has or has not."""

import polars as pl

from oversight_health.analytics.gates.baselines import RECENT_DAYS
from oversight_health.analytics.gates.gate_signal import (
    APPROVAL_IS_OVER,
    FEWEST_TIMED,
    GateFigures,
    Window,
    now,
    now_or_recently,
    only_recently,
    recent,
    threshold,
)
from oversight_health.analytics.gates.stamping_signals import how_fast
from oversight_health.analytics.gates.upkeep_signals import CHECK_THE_ANSWERS
from oversight_health.analytics.intervals import share, wilson_high, wilson_low
from oversight_health.analytics.scope import much_unknown
from oversight_health.analytics.wording import counted, percent

FEWEST_DECISIONS = 20
FEWEST_PUSHBACKS = 3


def evidence_of_care() -> dict[str, pl.Expr]:
    def proven(n: Window) -> pl.Expr:
        enough = (n("rated") >= FEWEST_DECISIONS) & (n("considered") >= FEWEST_PUSHBACKS)
        return enough & (wilson_low(n("considered"), n("rated")) > 0.02)

    # Earlier months help only a period whose own push-back is in keeping with them, and with the threshold.
    in_keeping = share(now("considered"), now("rated")) >= share(recent("considered"), recent("rated")) / 2
    seen = now_or_recently(proven, in_keeping & (now("rated") >= FEWEST_TIMED) & ~APPROVAL_IS_OVER, "rated")
    return {
        "pushback_seen": seen,
        "pushback_pooled": only_recently(seen, proven),
        "reading_seen": _reading_seen(),
        "too_many_unknown": much_unknown(now("unknown"), now("decisions")),
    }


def _reading_seen() -> pl.Expr:
    """Most requests were on screen long enough to read. A wait cannot show that, as it includes the queue."""
    # The cap keeps "most" true however loose the threshold is.
    limit = (threshold("fast_share") + 0.15).clip(upper_bound=0.5)

    def proven(n: Window) -> pl.Expr:
        enough = (n("opened") >= FEWEST_DECISIONS) & (2 * n("opened") >= n("decisions"))
        return enough & (wilson_high(n("glanced"), n("opened")) < limit)

    unhurried = share(now("glanced"), now("opened")) <= pl.min_horizontal(threshold("fast_share"), limit)
    mostly_opened = (now("opened") >= FEWEST_TIMED) & (2 * now("opened") >= now("decisions"))
    return now_or_recently(proven, unhurried & mostly_opened, "opened")


def what_cleared(row: GateFigures) -> str:
    if not row.pushback_seen:
        return "Most requests were on screen long enough to read."
    pooled = f", and on {row.recent['considered']:,} of {row.recent['rated']:,} over {RECENT_DAYS} days"
    pooled = pooled if row.pushback_pooled else ""
    return f"People pushed back on {row.now['considered']:,} of {row.now['rated']:,} decisions{pooled}."


def what_clearing_takes(row: GateFigures) -> str | None:
    """None when push-back or time on screen earns it."""
    if row.reading_seen and not row.too_many_unknown and not row.details["seems_misread"]:
        return None
    if (short := why_pushback_falls_short(row)) or not row.details["haste_suspected"]:
        return short
    return (
        f"{row.now['fast']:,} of {row.now['timed']:,} timed decisions were approved {how_fast(row.now['unsized'])}, "
        f"but it takes {FEWEST_TIMED} timed decisions to judge. Record when each request was opened, or have a second "
        "person check a sample of approvals."
    )


def why_pushback_falls_short(row: GateFigures) -> str | None:
    """Why the answers given do not show that people push back, or None when they do."""
    n = row.now
    if row.too_many_unknown:
        return (
            f"{n['unknown']:,} of {n['unknown'] + n['decisions']:,} answers are unknown, and any of them may "
            "have been a refusal. Map them with `outcomes` in the settings, or record answers with the recorder."
        )
    if row.details["seems_misread"]:
        where = "" if row.severity["rarely_approved"] else " at one gate or more"
        return f"Next to nothing is approved{where}, so the answers have probably been misread. {CHECK_THE_ANSWERS}"
    if not n["decisions"] and n["automatic"]:
        return (
            f"No person made a decision in this period: rules or bots answered {n['automatic']:,} of its "
            f"{counted(n['requests'], 'request')}."
        )
    if not n["decisions"]:
        return "No person made a decision in this period. Choose another period, or check that the sources are current."
    if not n["rated"]:
        return (
            "A refusal leaves no trace at a static pause or approve-only gate, so it has no approval rate. "
            "Ask with interrupt(), or log refusals too, to make them visible."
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
