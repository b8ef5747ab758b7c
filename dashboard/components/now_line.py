"""The line at the top of every page that says how things stand now, whatever period the page is about.

It redraws by itself and never changes height, so nothing beneath it moves. The page takes up newer records when asked.
"""

import streamlit as st

from oversight_health.analytics.audiences.narrowing import FILTERS
from oversight_health.analytics.periods import Period
from oversight_health.analytics.presentation import present_tables
from oversight_health.analytics.presentation.words import heading
from oversight_health.analytics.wording import listed
from oversight_health.dashboard.components.markup import Content, Html, link, notice, pill, tag, write
from oversight_health.dashboard.state.dataset import Dataset
from oversight_health.dashboard.state.view import address_of
from oversight_health.dashboard.state.visit import Visit

_MOST_NAMED = 4
_LONGEST_WAIT_SECONDS = 15


def show_now(visit: Visit) -> None:
    # Always there, since Streamlit redraws whatever follows an element that comes or goes.
    with st.container():
        if visit.dataset.error:
            return
        with st.spinner("Assessing the records"):
            _ = visit.newest.error or visit.newest.monthly
        every = min(visit.served.launch.look_every, _LONGEST_WAIT_SECONDS) if visit.follows_sources else None
        st.fragment(_line, run_every=every)(visit)
        if problem := visit.problem:
            write(notice("watch", f"New records cannot be read, so what was read earlier is still shown. {problem}"))


def _line(visit: Visit) -> None:
    dataset = visit.newest
    if dataset.error:
        return
    with st.container(key="now", horizontal=True, vertical_alignment="center", gap="xsmall", wrap=False):
        st.html(tag("div.now", _alerts(visit, dataset), _queue_and_freshness(visit, dataset), role="status"))
        if visit.is_behind and st.button("Show new records", size="small", type="tertiary", icon=":material/update:"):
            visit.catch_up()
            st.rerun()


def _alerts(visit: Visit, dataset: Dataset) -> Html:
    present = dataset.present
    said = present_tables.alerts_in_brief(present)
    if present.has_ended:
        return tag("p", pill("insufficient_data", "Now"), f" {said}.")
    status = "alert" if present.alerts else present.verdict.status
    # Finding nothing in records that have stopped coming is no reassurance.
    tone = "insufficient_data" if status == "clear" and (dataset.silent or visit.problem) else status
    named = [(" · ", link(_address("", when), heading(cause.lead))) for cause, when in present.alerts[:_MOST_NAMED]]
    more = " · …" if len(present.alerts) > _MOST_NAMED else None
    summary = link(_address("", present.verdict.period), tag("strong", said))
    label = "Now, unfiltered" if any(name in st.query_params for name in FILTERS) else "Now"
    return tag("p", pill(tone, label), " ", summary, named, more)


def _queue_and_freshness(visit: Visit, dataset: Dataset) -> Html:
    """The second line. Doubts about the records come first, since a narrow screen cuts its end off."""
    present, checked = dataset.present, visit.checked_at.astimezone(visit.zone)
    at = f"{checked:%H:%M}" if checked.date() == visit.now().date() else f"{checked.day} {checked:%b %H:%M}"
    parts: list[Content] = []
    if problem := visit.problem:
        parts.append(tag("strong.failing", f"Nothing could be read since {at}", title=problem))
    if not present.has_ended:
        if dataset.silent:
            parts.append(tag("strong.failing", f"No recent record from {listed(dataset.silent, 2)}"))
        waiting = present_tables.queue_in_brief(present.waiting(dataset.moment))
        parts.append(link(_address("controls", present.verdict.period), waiting))
        if over := int(present.heavy["is_over"].sum()):
            parts.append(link(_address("workload", present.verdict.period), f"{over:,} over capacity"))
    if dataset.as_of:
        then = dataset.moment.astimezone(visit.zone)
        parts.append(f"As of {then.day} {then:%b %Y, %H:%M}")
    elif visit.follows_sources and not problem:
        parts.append(f"Checked at {at}")
    return tag("p.muted", [(" · " if place else None, part) for place, part in enumerate(parts)]) if parts else Html()


def _address(page: str, period: Period) -> str:
    """With no filter, since the line follows none."""
    return address_of(page, {"period": period.label})
