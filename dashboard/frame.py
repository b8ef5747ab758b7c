"""The frame around every page: the menu, the title, the data's age, and errors in plain words."""

from base64 import b64encode
from functools import partial
from importlib.resources import files

import streamlit as st

from oversight_health.analytics.wording import counted, listed
from oversight_health.connectors.errors import OversightError
from oversight_health.dashboard.components.filter_bar import held_choices
from oversight_health.dashboard.components.markup import aside, link, notice, pill, tag, write
from oversight_health.dashboard.components.now_line import show_now
from oversight_health.dashboard.components.reviewing import show_open_review
from oversight_health.dashboard.components.sitting import end_sitting, is_sitting
from oversight_health.dashboard.navigation import PAGE_OF, Screen, show_menu, tabs
from oversight_health.dashboard.state.dataset import Served
from oversight_health.dashboard.state.open_pages import why_closed
from oversight_health.dashboard.state.visit import Visit


def _asset(name: str) -> str:
    return (files("oversight_health.dashboard") / "assets" / name).read_text(encoding="utf-8")


def main(served: Served) -> None:
    # Streamlit fetches an emoji or Material page icon from the internet.
    icon = _asset("icon.svg")
    st.set_page_config(page_icon=icon, layout="wide", initial_sidebar_state=210)
    st.html(f"<style>{_asset('style.css')}</style>")
    scripts = "".join(map(_asset, ("links.js", "menu.js", "theme.js", "unsaved.js")))
    st.container(key="script").html(f"<script>{scripts}</script>", unsafe_allow_javascript=True)

    visit = Visit.of(served)
    routes = {
        screen.path: st.Page(
            partial(_draw, screen, visit),
            title=screen.title,
            url_path=screen.path or "overview",
            default=not screen.path,
        )
        for screen in PAGE_OF
    }
    current = st.navigation(list(routes.values()), position="hidden")
    st.set_page_config(page_title=f"{current.title} · Oversight Health")
    if current.url_path != "sources":
        visit.use_chosen()
    if current.url_path != "spot-checks":
        end_sitting(visit)
    visit.arrive_at(current.url_path, held_choices())
    with st.sidebar:
        logo = tag("img", src=f"data:image/svg+xml;base64,{b64encode(icon.encode()).decode()}", width="26", alt="")
        st.html(tag("div.brand", logo, "Oversight Health"))
        show_menu(visit, routes, current.url_path)
        _freshness(visit)
    current.run()
    show_open_review()


def _freshness(visit: Visit) -> None:
    read_at, dataset = visit.dataset.read_at.astimezone(visit.zone), visit.dataset
    what = "Sources" if dataset.error else counted(dataset.record_count, "record")
    user = visit.signed_in_as
    write(
        tag("div.section", aside(f"{what} read on {read_at.day} {read_at:%b} at {read_at:%H:%M %Z}.")),
        aside(f"Signed in as {user}, a {visit.audience.role}.") if user else None,
    )
    if st.button("Refresh", icon=":material/refresh:", size="small"):
        try:
            with st.spinner("Reading"):
                visit.refresh()
        except OversightError as error:
            visit.news.append(("alert", f"{error} What was read earlier is still shown."))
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
        # An alert that came and went with a second reviewer's verdicts would give the requests away.
        if not is_sitting():
            show_now(visit)
        screen.show(visit)
    except OversightError as error:
        fixable = visit.dataset.error and screen.path != "sources" and visit.may_open("sources")
        write(notice("alert", str(error), link("./sources", "Put it right on the Sources page.") if fixable else None))
