"""Putting right a sheet that was imported under the wrong name. It changes no verdict and removes no objection."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime

import polars as pl

from oversight_health.analytics.spot_checks.second_reviews import measure_spot_checks
from oversight_health.analytics.wording import counted
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.identity.names import name_key
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.evidence.spot_checks.check_entries import KeptChecks, Opinion, Opinions
from oversight_health.evidence.spot_checks.drawing_lots import Intake, entries_under, take_in


def take_in_instead(
    wrong: str, given: Sequence[Opinion], reviewer: Reviewer, kept: KeptChecks, records: pl.DataFrame, at: datetime
) -> Intake:
    """As `take_in`, in place of the sheet's import under the name `wrong`. `records` are an assessment's, and the
    reviewers of `kept` are recognised."""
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
    signed = Reviewer(name=reviewer.name, verified=reviewer.verified)
    return replace(intake, entry=entry.model_copy(update={"reviewer": signed}), taken_from=mistaken.reviewer.name)


def _objections(records: pl.DataFrame, kept: KeptChecks) -> set[str]:
    return set(measure_spot_checks(records, kept.frames()).approvals.filter("objects")["record_id"])
