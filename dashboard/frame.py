"""The frame around every page: the menu, the title, the data's age, and errors in plain words."""

from functools import partial
from importlib.resources import files

import streamlit as st

from oversight_health.analytics.wording import counted, listed
from oversight_health.connectors.errors import OversightError
from oversight_health.dashboard.components.markup import aside, link, notice, pill, svg_image, tag, write
from oversight_health.dashboard.components.now_line import show_now
from oversight_health.dashboard.components.reviewing import show_open_review
from oversight_health.dashboard.components.sitting import end_sitting, is_sitting
from oversight_health.dashboard.navigation import PAGE_OF, Screen, menu, tabs
from oversight_health.dashboard.state.dataset import Served
from oversight_health.dashboard.state.open_pages import why_closed
from oversight_health.dashboard.state.view import period_and_filters
from oversight_health.dashboard.state.visit import Visit


def _asset(name: str) -> str:
    return (files("oversight_health.dashboard") / "assets" / name).read_text(encoding="utf-8")


def main(served: Served) -> None:
    """Draw one run. Streamlit clears what `current.run()` drew at each change of page, and leaves the rest standing."""
    visit, screens = Visit.of(served), {screen.title: screen for screen in PAGE_OF}
    routes = [
        st.Page(partial(_draw, it, visit), title=it.title, url_path=it.path or "overview", default=not it.path)
        for it in PAGE_OF
    ]
    current = st.navigation(routes, position="hidden")
    # Streamlit would fetch an emoji or Material page icon from the internet.
    screen, icon = screens[current.title], _asset("icon.svg")
    st.set_page_config(f"{screen.title} · Oversight Health", icon, layout="wide", initial_sidebar_state=210)
    st.html(f"<style>{_asset('style.css')}</style>")
    st.container(key="script").html(f"<script>{_asset('page.js')}</script>", unsafe_allow_javascript=True)

    if screen.path != "sources":
        visit.use_chosen()
    if screen.path != "spot-checks":
        end_sitting(visit)
    visit.arrive_at(screen.path, period_and_filters(st.query_params))
    with st.sidebar:
        write(tag("div.brand", svg_image(icon, width="26", alt=""), "Oversight Health"), menu(visit, screen))
        _freshness(visit)
    current.run()
    show_open_review(visit)


def _freshness(visit: Visit) -> None:
    read_at, dataset = visit.dataset.read_at.astimezone(visit.zone), visit.dataset
    what = "Sources" if dataset.error else counted(dataset.record_count, "record")
    user = visit.signed_in_as
    write(
        tag("div.section", aside(f"{what} read on {read_at.day} {read_at:%b} at {read_at:%H:%M %Z}.")),
        aside(f"Signed in as {user}, a {visit.audience.role}.") if user else None,
    )
    if st.button("Refresh", icon=":material/refresh:", size="small"):
        with st.spinner("Reading"):
            visit.refresh()
        st.rerun()


def _draw(screen: Screen, visit: Visit) -> None:
    workspace, audience = visit.workspace, visit.audience
    unsaved = partial(pill, "info", data_unsaved="")
    marks = [
        link("./sources", pill("info", "Simulated sample data · use your own")) if workspace.is_sample else None,
        link("./sources", unsaved("With your unsaved sources or changes")) if visit.draft else None,
        link("./thresholds", unsaved("Your changed thresholds are not in use"))
        if visit.has_tried_thresholds and screen.path != "thresholds"
        else None,
        pill("info", "Names are pseudonyms") if workspace.settings.pseudonymise else None,
        pill("info", "No individual profiles") if audience.minimum_group else None,
        pill("info", f"People in {listed(sorted(audience.teams))} only") if audience.teams else None,
    ]
    write(tag("div.row", tabs(visit, screen), marks), [notice(*news) for news in visit.news])
    visit.news.clear()
    if not visit.may_open(screen.path):
        write(notice("info", why_closed(audience, is_guest=visit.is_guest)))
        return
    try:
        # An alert that came or went after a second reviewer's verdict would show how that request was decided.
        if not is_sitting():
            show_now(visit)
        screen.show(visit)
    except OversightError as error:
        fixable = visit.dataset.error and screen.path != "sources" and visit.may_open("sources")
        write(notice("alert", str(error), link("./sources", "Put it right on the Sources page.") if fixable else None))
