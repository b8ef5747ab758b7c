"""Taking in a second reviewer's verdicts, and putting right a verdict or the name that it went in under."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

import polars as pl

from oversight_health.analytics.spot_checks.second_reviews import measure_spot_checks
from oversight_health.analytics.wording import counted
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.identity.names import name_key
from oversight_health.connectors.reconciling.erased import ERASED
from oversight_health.evidence.reviews.keeping import checked_note
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.evidence.spot_checks.blind_sheet import item_of
from oversight_health.evidence.spot_checks.check_entries import (
    KeptChecks,
    Opinion,
    Opinions,
)
from oversight_health.evidence.spot_checks.drawing_lots import without_own


def given_by(reviewer: Reviewer, kept: KeptChecks) -> dict[str, Opinion]:
    """Their latest verdict on each record, in the order in which they first gave one."""
    return {it.record_id: it for by in entries_under(reviewer.name, kept) for it in by.items}


def entries_under(name: str, kept: KeptChecks) -> list[Opinions]:
    return [by for by in kept.standing if name_key(by.reviewer.name) == name_key(name)]


def revised(opinion: Opinion, earlier: Opinion | None) -> Opinion:
    """The opinion as it is kept. `earlier` is their own on that request, if they could have seen its result."""
    opinion = opinion.model_copy(update={"note": checked_note(opinion.note)})
    if earlier is None:
        return opinion
    if opinion.verdict == earlier.verdict:
        # Importing a sheet again must neither drop a correction's reason nor bring back an erased note.
        return earlier if earlier.is_correction or earlier.note == ERASED else opinion
    if opinion.note in ("", earlier.note):
        raise SettingsError(
            f"Item {item_of(opinion.record_id)} already has your verdict {earlier.verdict}, so a change is no longer "
            "blind. To correct a mistake, give the reason as the note of each verdict that you change. The report "
            "will say that they were changed."
        )
    return opinion.model_copy(update={"is_correction": True})


@dataclass(frozen=True)
class Intake:
    entry: Opinions | None
    """None when there is nothing new to keep."""
    changed: int
    repeated: int
    own: int
    taken_from: str | None = None
    """The wrong name, where this corrects one."""

    @property
    def sentence(self) -> str:
        remarks = {
            f"{self.changed:,} of them in place of earlier ones": self.changed,
            f"{self.repeated:,} already kept": self.repeated,
            f"{self.own:,} left out, as nobody reviews their own decisions": self.own,
        }
        kept = f"Kept {counted(len(self.entry.items) if self.entry else 0, 'verdict')}"
        undone = f" The import under {self.taken_from} no longer counts." if self.taken_from else ""
        return "; ".join([kept, *(words for words, count in remarks.items() if count)]) + f".{undone}"


def take_in(
    given: Sequence[Opinion], reviewer: Reviewer, kept: KeptChecks, records: pl.DataFrame, at: datetime
) -> Intake:
    """Leave out verdicts on the reviewer's own decisions, and those they have given before."""
    if not reviewer.verified and any(by.reviewer.verified for by in entries_under(reviewer.name, kept)):
        raise SettingsError(
            f"{reviewer.name} has given verdicts while signed in, and a typed name cannot add to them or change them. "
            "Ask them to import the sheet on the shared dashboard."
        )
    ids = pl.DataFrame({"record_id": [it.record_id for it in given]}, {"record_id": pl.String})
    others, before = set(without_own(ids, records, reviewer)["record_id"]), given_by(reviewer, kept)
    allowed = [revised(it, before.get(it.record_id)) for it in given if it.record_id in others]
    new = tuple(it for it in allowed if before.get(it.record_id) != it)
    return Intake(
        Opinions(reviewer=reviewer.as_stored, at=at, items=new) if new else None,
        changed=sum(it.record_id in before for it in new),
        repeated=len(allowed) - len(new),
        own=len(given) - len(allowed),
    )


def take_in_instead(
    wrong: str, given: Sequence[Opinion], reviewer: Reviewer, kept: KeptChecks, records: pl.DataFrame, at: datetime
) -> Intake:
    """As `take_in`, in place of the sheet's import under the name `wrong`. It may change no verdict.

    `records` are an assessment's, and the reviewers of `kept` have been through `KnownNames`.
    """
    if name_key(wrong) == name_key(reviewer.name):
        raise SettingsError("The wrong name and the right one are the same. Give the name that it went in under.")
    in_sheet = {(it.record_id, it.verdict) for it in given}
    imports = [
        by
        for by in entries_under(wrong, kept)
        if by.items and not by.reviewer.verified and {(it.record_id, it.verdict) for it in by.items} <= in_sheet
    ]
    if not imports:
        raise SettingsError(
            f'This sheet was not imported under the typed name "{wrong}". Check the name, and give the sheet with its '
            "verdicts as they were then."
        )
    mistaken = max(reversed(imports), key=lambda by: len(by.items))
    intake = take_in(given, reviewer, kept, records, at)
    entry = Opinions(reviewer=reviewer, at=at, items=intake.entry.items if intake.entry else (), instead_of=mistaken.at)
    if lost := _objections(records, kept) - _objections(records, kept.adding(entry)):
        raise SettingsError(
            f"Under {reviewer.name}, {counted(len(lost), 'objection')} would no longer count, and a correction may not "
            "remove one. Nothing was changed. Say who really filled in the sheet in the month's sign-off note."
        )
    return replace(
        intake, entry=entry.model_copy(update={"reviewer": reviewer.as_stored}), taken_from=mistaken.reviewer.name
    )


def _objections(records: pl.DataFrame, kept: KeptChecks) -> set[str]:
    return set(measure_spot_checks(records, kept.frames()).approvals.filter("objects")["record_id"])
