"""What a pack may hold of the second reviews: what recomputing needs, with no notes or names of other periods."""

from collections.abc import Mapping

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.periods import rows_in
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.evidence.spot_checks.check_entries import KeptChecks


def checks_to_hand_on(kept: KeptChecks, whole: Assessment, stand_ins: Mapping[str, str]) -> KeptChecks:
    """`stand_ins` replace people in the pack's records. Reviewers of other periods get stand-ins too."""
    period, measures = whole.periods[0].period, whole.measures.spot_checks
    draws = [draw for draw in kept.draws if draw.period.first <= period.last]
    if not draws:
        return KeptChecks()
    drawn = {item.record_id for draw in draws for item in draw.items}
    own = rows_in(measures.approvals, period)
    named = set(measures.reviewers.join(own, on="draw", how="semi")["reviewer"])
    opinions = [
        by.model_copy(update={"items": items})
        for by in kept.opinions
        if (items := tuple(item for item in by.items if item.record_id in drawn))
    ]
    others = dict.fromkeys(by.reviewer.name for by in opinions if by.reviewer.name not in named)
    hidden = {name: f"Another reviewer {number}" for number, name in enumerate(others, 1)}

    def enclosed(reviewer: Reviewer) -> Reviewer:
        people = tuple(stand_ins.get(name, name) for name in (*reviewer.known_as, *reviewer.resembles))
        return Reviewer(name=hidden.get(reviewer.name, reviewer.name), verified=reviewer.verified, resembles=people)

    noted = set(own["record_id"])
    return (
        KeptChecks()
        .adding(*draws, *opinions)
        .rewritten(enclosed, note=lambda it: it.note if it.record_id in noted else "")
    )
