"""The catch rate of planted requests, in words and in tables. It is never given by person."""

from collections.abc import Sequence

from oversight_health.analytics.plants.catches import CatchRate, plants_needed
from oversight_health.analytics.plants.suggestions import PlantingPlan
from oversight_health.analytics.presentation.cells import (
    LIKELY_RANGE,
    Cell,
    Column,
    GateName,
    Table,
    count,
    likely_range,
    numeric,
    share,
)
from oversight_health.analytics.presentation.words import ALL_GATES
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import counted, percent

TITLE = "Planted requests"
MEANING = (
    "A planted request is a known-bad one, shown to an approver as a test. It is caught when a person rejects it, "
    "edits it or responds to it."
)
NONE_PLANTED = "No known-bad request was planted in this period."

_FIGURES = [*numeric("Answered", "Caught", "Catch rate"), *LIKELY_RANGE]


def catch_sentence(rate: CatchRate | None) -> str:
    """The answer to "do they catch the bad ones?", from `PeriodVerdict.catch_rate`."""
    if rate is None:
        return NONE_PLANTED
    if not rate.answered:
        planted = counted(rate.planted, "known-bad request was", "known-bad requests were")
        return f"{planted} planted, but no answer by a person is on record, so the catch rate is not known."
    return (
        f"Approvers caught {rate.caught:,} of the {counted(rate.answered, 'planted bad request')} that they answered: "
        f"{percent(rate.value)}, with a likely range of {percent(rate.low)} to {percent(rate.high)}."
    )


def how_many_sentence(rate: CatchRate | None) -> str:
    return (
        f"Knowing a month's catch rate to about 20 percentage points either way takes {plants_needed(0.2, rate):,} "
        f"answered plants a month. Knowing it to 10 points takes {plants_needed(0.1, rate):,}."
    )


def catches(rates: Sequence[CatchRate]) -> Table:
    rows = [
        [_gate(rate), count(rate.planted, gate=rate.gate, show="planted"), *_figures(rate)] for rate in _once(rates)
    ]
    return Table(TITLE, [Column("Gate", 3), *numeric("Planted"), *_FIGURES], rows, MEANING, NONE_PLANTED)


def catches_over_time(verdicts: Sequence[PeriodVerdict], step: str) -> Table:
    rows = [
        [f"{verdict.label} {verdict.part}".strip(), _gate(rate), *_figures(rate)]
        for verdict in verdicts
        for rate in _once(verdict.catch_rates)
    ]
    return Table(TITLE, [Column(step, 2), Column("Gate", 3), *_FIGURES], rows, MEANING, NONE_PLANTED)


def plans(planned: Sequence[PlantingPlan], verdict: PeriodVerdict, points: int) -> Table:
    rows = [[GateName(plan.gate), count(plan.decisions), count(plan.needed)] for plan in planned]
    columns = [Column("Gate", 3), *numeric(f"Decisions in {verdict.label}", "Plants a month")]
    note = (
        f"Answered plants that give one gate's catch rate for a month to about {points} points either way. "
        "Where that is too many, spread them over a quarter, or over all gates, and read that rate."
    )
    return Table("How many to plant", columns, rows, note)


def _once(rates: Sequence[CatchRate]) -> Sequence[CatchRate]:
    """Without the total, where it would only repeat the one gate."""
    return rates[1:] if len(rates) == 2 and rates[0].gate is None else rates


def _gate(rate: CatchRate) -> Cell:
    return GateName(rate.gate) if rate.gate else ALL_GATES


def _figures(rate: CatchRate) -> list[Cell]:
    return [
        count(rate.answered),
        count(rate.caught),
        share(rate.value),
        *likely_range(share(rate.low), share(rate.high)),
    ]
