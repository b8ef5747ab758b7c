"""Draws and second reviewers' verdicts, in the form in which histories and packs store them."""

from collections.abc import Callable
from datetime import date, datetime
from typing import Annotated, ClassVar, Self

import polars as pl
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, NonNegativeInt

from oversight_health.analytics.periods import Period
from oversight_health.analytics.spot_checks.sampling import Part
from oversight_health.analytics.spot_checks.second_reviews import DRAWN, DRAWN_FROM, VERDICTS, SecondReviews, Verdict
from oversight_health.connectors.entries import Entry
from oversight_health.evidence.reviews.review_entries import Reviewer


class _Kept(BaseModel):
    model_config = ConfigDict(frozen=True)


class Drawn(_Kept):
    record_id: str
    part: Part
    chance: Annotated[float, Field(gt=0, le=1)] = 1


class Draw(Entry):
    """It holds no name and no text. A later draw can add records or raise their chance, and takes none away."""

    kind: ClassVar[str] = "spot_check_draw"

    period: Period
    at: AwareDatetime
    size: NonNegativeInt
    per_person: NonNegativeInt
    items: tuple[Drawn, ...]
    drawn_from: dict[date, NonNegativeInt]
    """How many approvals of each day there were to choose among."""


class Opinion(_Kept):
    record_id: str
    verdict: Verdict
    note: str = ""
    is_correction: bool = Field(False, exclude_if=lambda it: not it)
    """It changes a verdict whose result the reviewer could have seen, and its note says why."""


class Opinions(Entry):
    """One reviewer's verdicts, from one sheet or one press of a key."""

    kind: ClassVar[str] = "spot_check_verdicts"

    reviewer: Reviewer
    at: AwareDatetime
    items: tuple[Opinion, ...]
    instead_of: AwareDatetime | None = Field(None, exclude_if=lambda it: it is None)
    """The time of an entry that had these verdicts under the wrong name."""


def who_they_may_be(reviewer: Reviewer) -> list[str]:
    """A likeness is enough: leaving out a few reviews too many costs little."""
    return [reviewer.name, *reviewer.known_as, *reviewer.resembles]


class KeptChecks(_Kept):
    """Every draw and verdict, oldest first."""

    draws: tuple[Draw, ...] = ()
    opinions: tuple[Opinions, ...] = ()

    @property
    def standing(self) -> list[Opinions]:
        """The verdicts, with each import that was put under the right name in the place of the mistaken one."""
        entries: list[Opinions] = []
        for by in self.opinions:
            if by.instead_of:
                entries = [by if it.at == by.instead_of else it for it in entries]
            else:
                entries.append(by)
        return entries

    def frames(self) -> SecondReviews:
        drawn = [(it.record_id, draw.period.label, it.part, it.chance) for draw in self.draws for it in draw.items]
        verdicts: list[tuple[object, ...]] = []
        corrections: list[tuple[object, ...]] = []
        for by in self.standing:
            for it in by.items:
                row = it.record_id, by.reviewer.name, it.verdict, it.note, who_they_may_be(by.reviewer)
                (corrections if it.is_correction else verdicts).append(row)
        days = [day for draw in self.draws for day in draw.drawn_from.items()]
        parts = (drawn, DRAWN), (verdicts, VERDICTS), (days, DRAWN_FROM), (corrections, VERDICTS)
        return SecondReviews(*(pl.DataFrame(rows, schema, orient="row") for rows, schema in parts))

    def draws_in(self, period: Period) -> list[Draw]:
        return [draw for draw in self.draws if draw.period.first <= period.last and period.first <= draw.period.last]

    def adding(self, *entries: Draw | Opinions) -> Self:
        return type(self)(
            draws=(*self.draws, *(entry for entry in entries if isinstance(entry, Draw))),
            opinions=(*self.opinions, *(entry for entry in entries if isinstance(entry, Opinions))),
        )

    def until(self, moment: datetime) -> Self:
        return type(self)(
            draws=tuple(it for it in self.draws if it.at <= moment),
            opinions=tuple(it for it in self.opinions if it.at <= moment),
        )

    def rewritten(
        self,
        reviewer: Callable[[Reviewer], Reviewer],
        record_id: Callable[[str], str] = str,
        note: Callable[[Opinion], str] = lambda opinion: opinion.note,
    ) -> Self:
        """With other names, ids or notes, for a view that may not show the real ones."""
        draws = []
        for draw in self.draws:
            drawn = tuple(Drawn(record_id=record_id(it.record_id), part=it.part, chance=it.chance) for it in draw.items)
            draws.append(draw.model_copy(update={"items": drawn}))
        opinions = [
            Opinions(
                reviewer=reviewer(by.reviewer),
                at=by.at,
                items=tuple(
                    it.model_copy(update={"record_id": record_id(it.record_id), "note": note(it)}) for it in by.items
                ),
            )
            for by in self.standing
        ]
        return type(self)().adding(*draws, *opinions)
