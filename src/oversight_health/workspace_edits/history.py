"""Adding reviews to a workspace's history."""

from collections.abc import Iterable

from oversight_health.evidence.review_entries import Review
from oversight_health.evidence.reviews import add_review
from oversight_health.workspace import Workspace
from oversight_health.workspace_edits.drafts import changeable


def keep_reviews(workspace: Workspace, reviews: Iterable[Review]) -> None:
    settings = changeable(workspace).settings
    for review in reviews:
        add_review(settings.history, review)
