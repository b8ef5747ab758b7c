"""Do approvers catch bad requests? Second reviews and planted requests give a measured answer."""

from collections.abc import Mapping

import streamlit as st

from oversight_health.analytics.findings import BAD_APPROVAL
from oversight_health.analytics.periods import Period
from oversight_health.analytics.presentation import plant_tables, spot_check_tables
from oversight_health.analytics.spot_checks.estimates import MOST_REVIEWS
from oversight_health.analytics.spot_checks.sampling import USUAL_PER_PERSON, USUAL_SIZE
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import counted, day_name, percent
from oversight_health.connectors.errors import OversightError
from oversight_health.dashboard.charts.drawing import panel, plot
from oversight_health.dashboard.charts.people_charts import Sampled, shares_by_month
from oversight_health.dashboard.components.blind_review import offer_review, show_request
from oversight_health.dashboard.components.finding_cards import show_causes
from oversight_health.dashboard.components.markup import (
    aside,
    banner,
    link,
    notice,
    prose,
    saying_errors,
    section,
    tag,
    write,
)
from oversight_health.dashboard.components.reviewing import refuse_review
from oversight_health.dashboard.components.sitting import keep, kept_checks, sitting_of, up_to_date, whole_of
from oversight_health.dashboard.components.tables import show_table
from oversight_health.dashboard.state.view import View
from oversight_health.evidence.spot_checks.check_entries import KeptChecks
from oversight_health.evidence.spot_checks.drawing_lots import (
    NOT_UNDER_PSEUDONYMS,
    drawn_records,
    next_draw,
    people_in_doubt,
    reviewable,
    uncovered,
)

_HOW_REVIEWED = (
    "A second reviewer judges a random sample of approvals without seeing who decided, what or when. The point is the "
    "share that they would have rejected or edited, weighted for the draw, and the bar is its likely range."
)
_HOW_CAUGHT = (
    "Those caught, out of the planted requests that a person answered. Answers by a rule or a timer do not count. "
    "The bar is the likely range, which is wide when few were planted. Planted requests are in no other figure."
)
_HOW_TO_START = (
    "Whoever builds the agent can add the recorder, whose planted requests cannot run whatever is answered. "
    "`oversight plants` suggests some from past refusals."
)


def show(view: View) -> None:
    visit = view.visit
    if visit.may_write and (sitting := sitting_of(view)):
        show_request(visit, sitting)
        return
    kept = kept_checks(visit) if visit.may_write else None
    view = up_to_date(view, kept) if kept else view
    check = view.verdict.spot_check
    tone = "info" if check and check.status == "measured" else "insufficient_data"
    write(
        banner(tone, spot_check_tables.measured_attention(view.verdict), above=aside(spot_check_tables.QUESTION)),
        view.not_narrowed("This answer, the draw and the tables of second reviews are"),
        _earlier_check(view),
    )
    if kept:
        _second_review(view, kept)
    _results(view)
    if visit.audience.minimum_group:
        show_table(view, plant_tables.catches(view.verdict.catch_rates))
    else:
        _planted_requests(view)


def _earlier_check(view: View) -> str | None:
    checked = [month for month in view.assessment.months if month.spot_check]
    if view.verdict.spot_check or not checked:
        return None
    latest = link(view.address(period=checked[-1].label), f"See that of {checked[-1].period.title}.")
    return aside(f"There is no second review of {view.verdict.period.title}. ", latest)


def _second_review(view: View, kept: KeptChecks) -> None:
    visit, period, records = view.visit, view.verdict.period, whole_of(view).records
    purpose = "A second person judges a random sample of approvals, without seeing how they were decided. "
    practice = "On the sample data it is only practice: it shows on this page, and goes when you leave."
    write(section("Second review", purpose, practice if visit.workspace.is_sample else None))
    if refuse_review(visit):
        return
    try:
        if visit.workspace.settings.pseudonymise:
            raise OversightError(NOT_UNDER_PSEUDONYMS)
        if visit.dataset.as_of and not visit.workspace.is_sample:
            raise OversightError("The dashboard shows an earlier moment. To draw or review, start it without --as-of.")
        approvals = reviewable(records, period).height
    except OversightError as error:
        write(notice("info", str(error)))
        return
    drawn = drawn_records(records, period, kept)
    if drawn.is_empty():
        _draw(view, kept, approvals, "Draw the sample")
        return
    reviews = whole_of(view).second_reviews.join(drawn, on="record_id", how="semi")
    left = reviews["verdict"].null_count()
    day = day_name(kept.draws_in(period)[0].at.astimezone(visit.zone).date())
    said = f"{counted(reviews.height, 'approval was', 'approvals were')} drawn on {day}, with past refusals mixed in. "
    progress = f"{counted(left, 'is', 'are')} still to be reviewed." if left else "All have been reviewed."
    write(tag("p", said, progress), map(aside, uncovered(records, period, drawn)))
    offer_review(view, kept, drawn, is_finished=not left)
    with st.expander("Add to the draw"):
        _draw(view, kept, approvals, "Draw more")


def _draw(view: View, kept: KeptChecks, approvals: int, action: str) -> None:
    visit, period, whole = view.visit, view.verdict.period, whole_of(view)
    doubted = 0 if visit.audience.minimum_group else len(people_in_doubt(whole, period))
    last = next((draw for draw in reversed(kept.draws) if draw.period == period), None)
    form, plan = st.columns(2, gap="large")
    with plan:
        show_table(view, spot_check_tables.plan(view.assessment.months, approvals), titled=False)
    with form, st.form("draw", border=False, enter_to_submit=False):
        least, least_each = (last.size, last.per_person) if last else (1, 0)
        label = f"Approvals to draw at random, of {approvals:,}"
        size = st.number_input(label, least, MOST_REVIEWS, least if last else USUAL_SIZE)
        each = least_each if last or visit.audience.minimum_group else USUAL_PER_PERSON
        if doubted:
            label = f"More for each person on watch or alert ({counted(doubted, 'person', 'people')})"
            each = st.number_input(label, least_each, MOST_REVIEWS, each)
        write(aside("The draw is kept. You can add to it later, but never replace it."))
        if st.form_submit_button(action, type="secondary" if last else "primary"):
            with saying_errors():
                if draw := next_draw(whole, period, kept, size, each, visit.now()):
                    keep(visit, draw)
                st.rerun()


def _results(view: View) -> None:
    if found := [finding for finding in view.verdict.findings if finding.kind == BAD_APPROVAL]:
        write(section("Approvals to follow up", view.hidden(found)))
        show_causes(view, [cause for cause in view.causes if cause.lead.kind == BAD_APPROVAL])
    if (objections := spot_check_tables.objections(view.assessment, view.verdict)).rows:
        show_table(view, objections)
    for table in spot_check_tables.results(view.assessment, view.verdict):
        show_table(view, table)
    estimates = {month.period: _estimate(month, view.gate) for month in view.assessment.months}
    title = "Approvals that a second reviewer would not have given"
    _chart(view, estimates, title, f"By month, at {view.gate or 'all gates together'}.", _HOW_REVIEWED)


def _estimate(month: PeriodVerdict, gate: str | None) -> Sampled:
    found = month.spot_check.at(gate) if month.spot_check else None
    if not found or found.value is None or found.low is None or found.high is None:
        return None, ""
    words = f"{percent(found.value)}, likely {percent(found.low)} to {percent(found.high)}"
    return found, f"{words}\n{counted(found.reviewed, 'review')}"


def _chart(view: View, shares: Mapping[Period, Sampled], title: str, question: str, how: str) -> None:
    """From the first month that has a share. With none, there is no chart."""
    if measured := [period for period, (share, _) in shares.items() if share]:
        since = {period: share for period, share in shares.items() if period.first >= measured[0].first}
        with panel(title, question, how):
            plot(shares_by_month(since, view.verdict.period), title)


def _planted_requests(view: View) -> None:
    """The page suggests no requests to plant, since approvers may be among its readers."""
    rate, rates = view.verdict.catch_rate(view.gate), {it.period: it.catch_rate(view.gate) for it in view.months}
    sentence = plant_tables.catch_sentence(rate)
    heads_the_page = sentence == spot_check_tables.measured_attention(view.verdict)
    write(section(plant_tables.TITLE), None if heads_the_page else tag("p", prose(sentence)))
    caught = {period: (it, plant_tables.catch_sentence(it).replace(": ", ":\n")) for period, it in rates.items()}
    _chart(view, caught, "Catch rate by month", "Do approvers stop a request that is known to be bad?", _HOW_CAUGHT)
    if rate:
        show_table(view, plant_tables.catches([rate] if view.gate else view.verdict.catch_rates), titled=False)
    write(aside(plant_tables.how_many_sentence(rate)), None if any(rates.values()) else aside(prose(_HOW_TO_START)))
