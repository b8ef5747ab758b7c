"""Draws and second reviewers' verdicts, as histories and packs store them, and as one view may see them."""

from collections.abc import Callable
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, ClassVar, Self

import polars as pl
from pydantic import AwareDatetime, BaseModel, Field, NonNegativeInt

from oversight_health.analytics.periods import Period
from oversight_health.analytics.spot_checks.sampling import Part
from oversight_health.analytics.spot_checks.second_reviews import DRAWN, DRAWN_FROM, VERDICTS, SecondReviews, Verdict
from oversight_health.connectors.entries import Entry
from oversight_health.connectors.history.access import load_entries
from oversight_health.connectors.identity.names import name_key
from oversight_health.evidence.privacy.pseudonyms import Pseudonyms
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.evidence.reviews.reviewer_names import KnownNames

# The sample data has no history, so its finished checks lie beside its settings.
SAMPLE_FILE = "second-reviews.json"


class Drawn(BaseModel, frozen=True):
    record_id: str
    part: Part
    chance: Annotated[float, Field(gt=0, le=1)] = 1


class Draw(Entry):
    """A sample's record ids, with no name or text. A later draw can add records or raise their chance, never remove."""

    kind: ClassVar[str] = "spot_check_draw"

    period: Period
    at: AwareDatetime
    size: NonNegativeInt
    per_person: NonNegativeInt
    items: tuple[Drawn, ...]
    drawn_from: dict[date, NonNegativeInt]
    """How many approvals of each day there were to choose among."""


class Opinion(BaseModel, frozen=True):
    record_id: str
    verdict: Verdict
    note: str = ""
    is_correction: bool = False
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
    """The names whose decisions this reviewer may not review. A similar name counts: losing a review costs little."""
    return [reviewer.name, *reviewer.known_as, *reviewer.resembles]


class KeptChecks(BaseModel, frozen=True):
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


def sample_checks(settings_file: Path) -> KeptChecks:
    return KeptChecks.model_validate_json(settings_file.with_name(SAMPLE_FILE).read_bytes())


def load_checks(history: str) -> KeptChecks:
    return KeptChecks().adding(*load_entries(history, Draw), *load_entries(history, Opinions))


def in_view(kept: KeptChecks, names: KnownNames, pseudonyms: Pseudonyms | None) -> KeptChecks:
    """With one spelling for each reviewer, and who they may be in the records. Pseudonyms drop the notes."""
    first_typed = {name_key(by.reviewer.name): by.reviewer.name for by in reversed(kept.opinions)}

    def seen(reviewer: Reviewer) -> Reviewer:
        name = first_typed[name_key(reviewer.name)]
        return names.recognise(reviewer).model_copy(update={"name": pseudonyms.person(name) if pseudonyms else name})

    return kept.rewritten(seen, pseudonyms.identifier, lambda _: "") if pseudonyms else kept.rewritten(seen)
