"""The finished spot checks, by a simulated second reviewer who finds every flaw that the generator put in."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from oversight_health.analytics.periods import Period
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.evidence.spot_checks.check_entries import KeptChecks, Opinion, Opinions
from oversight_health.evidence.spot_checks.drawing_lots import next_draw
from oversight_health.sample_data.generator.simulation import Request
from oversight_health.workspace import Workspace

# June is left for the visitor to try.
MONTHS = ("2026-04", "2026-05")
REVIEWER = Reviewer(name="Ines Carvalho")
SIZE = 120


def finished_checks(settings_file: Path, requests: Sequence[Request]) -> KeptChecks:
    workspace = replace(Workspace.open(config=settings_file), uses_history=False)
    snapshot, kept = workspace.read(), KeptChecks()
    objections = {request.thread_id: request.proposal.objection for request in requests}
    threads = dict(snapshot.records.select("record_id", "thread_id").iter_rows())
    for month in map(Period.parse, MONTHS):
        at = month.end("UTC") + timedelta(days=3, hours=9)
        if draw := next_draw(workspace.assess(snapshot, month.label, as_of=at), month, kept, SIZE, None, at):
            said = ((item.record_id, objections[threads[item.record_id]]) for item in draw.items)
            items = tuple(
                Opinion(record_id=it, verdict="reject" if why else "approve", note=why or "") for it, why in said
            )
            kept = kept.adding(draw, Opinions(reviewer=REVIEWER, at=at + timedelta(days=1), items=items))
    return kept
