"""A second reviewer at work in one browser tab, and where their draws and verdicts go."""

from dataclasses import dataclass, replace

import polars as pl
import streamlit as st

from oversight_health.analytics.assessment import Assessment, judge
from oversight_health.analytics.audiences.excerpt import Excerpt
from oversight_health.analytics.spot_checks.second_reviews import measure_spot_checks
from oversight_health.connectors.history.access import keep_entry
from oversight_health.dashboard.state.view import View
from oversight_health.dashboard.state.visit import Visit
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.evidence.spot_checks.check_entries import Draw, KeptChecks, Opinion, Opinions

_SITTING, _PRACTICE = "second-review", "practice-checks"


@dataclass
class Sitting:
    reviewer: Reviewer
    period: str
    items: pl.DataFrame
    """From `blind`, in the order in which they are shown."""
    given: dict[str, Opinion]
    place: int
    lineage: object
    """That of the dataset which `items` came from. An erasure changes it, which ends the sitting."""
    answered_before: frozenset[str]
    """Their result may have been shown, so changing one of these is a correction."""
    error: str | None = None


def sitting_of(view: View) -> Sitting | None:
    sitting: Sitting | None = st.session_state.get(_SITTING)
    if sitting and (sitting.period, sitting.lineage) != (view.verdict.label, view.visit.held.lineage):
        del st.session_state[_SITTING]
        return None
    return sitting


def is_sitting() -> bool:
    return _SITTING in st.session_state


def begin(sitting: Sitting) -> None:
    st.session_state[_SITTING] = sitting


def end_sitting(visit: Visit) -> None:
    """Verdicts are assessed only now: a figure that moved after each one would show how that request was decided."""
    if st.session_state.pop(_SITTING, None) and not visit.workspace.is_sample:
        visit.assess_again()


def keep(visit: Visit, entry: Draw | Opinions) -> None:
    """On the sample data it is practice, and goes with the visit."""
    if visit.workspace.is_sample:
        st.session_state.setdefault(_PRACTICE, []).append(entry)
    else:
        keep_entry(visit.workspace.settings.history, entry)


def kept_checks(visit: Visit) -> KeptChecks:
    dataset = visit.dataset
    kept = visit.workspace.spot_checks(dataset.snapshot, dataset.as_of)
    return kept.adding(*st.session_state.get(_PRACTICE, ())) if visit.workspace.is_sample else kept


def whole_of(view: View) -> Assessment:
    """What a draw is made from. Only its blind items are ever displayed."""
    shown = view.assessment
    return shown.whole if isinstance(shown, Excerpt) and shown.whole else shown


def up_to_date(view: View, kept: KeptChecks) -> View:
    """The view with whatever has been drawn or answered since it was assessed, here or anywhere else."""
    whole, label = whole_of(view), view.verdict.label
    was, now = whole.measures.spot_checks, measure_spot_checks(whole.measures.scope.records, kept.frames())
    if now.approvals.equals(was.approvals) and now.reviewers.equals(was.reviewers):
        return view
    if view.visit.workspace.is_sample:
        assessment = judge(replace(whole.measures, spot_checks=now), whole.policy)
    else:
        view.visit.assess_again()
        assessment = view.visit.dataset.covering(label)
    return replace(view, assessment=assessment, verdict=assessment.verdicts[label])
