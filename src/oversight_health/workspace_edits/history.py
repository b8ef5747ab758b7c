"""Adding records and reviews to a workspace's history."""

from collections.abc import Iterable

from oversight_health.connectors.reading import Reading
from oversight_health.connectors.settings import Source
from oversight_health.evidence.review_entries import Review
from oversight_health.evidence.reviews import add_review
from oversight_health.evidence.sync import Synced, refuse_as_history, sync_records
from oversight_health.workspace import Workspace
from oversight_health.workspace_edits.drafts import changeable


def add_to_history(workspace: Workspace, source: Source, reading: Reading) -> Synced:
    settings = changeable(workspace).settings
    refuse_as_history(settings.history, settings.sources)
    return sync_records(settings.history, [(source, reading)], settings, settings.history_keeps_text)


def keep_reviews(workspace: Workspace, reviews: Iterable[Review]) -> None:
    settings = changeable(workspace).settings
    for review in reviews:
        add_review(settings.history, review)
