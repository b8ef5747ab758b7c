"""The dashboard's pages. Each is one entry in the menu, and its screens are the tabs across its top."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import streamlit as st

from oversight_health.analytics.audiences.narrowing import FILTERS
from oversight_health.dashboard.components.filter_bar import choose_view
from oversight_health.dashboard.components.markup import Html, link, notice, tag, write
from oversight_health.dashboard.screens import (
    advice,
    approver,
    controls,
    downloads,
    gates,
    overview,
    records,
    spot_checks,
    thresholds,
    tools,
    trends,
    workload,
)
from oversight_health.dashboard.screens.sources import page as sources_page
from oversight_health.dashboard.state.view import View, address_of, period_and_filters
from oversight_health.dashboard.state.visit import Visit


@dataclass(frozen=True)
class Screen:
    path: str
    title: str
    show: Callable[[Visit], None]


@dataclass(frozen=True)
class Page:
    title: str
    icon: str
    screens: Sequence[Screen]


def _of_period(path: str, title: str, show: Callable[[View], None], follows: Sequence[str] = FILTERS) -> Screen:
    """A screen about one period, under the filter bar. It says that it ignores any filter that it does not follow."""

    def with_view(visit: Visit) -> None:
        # An agent with no gate at all has only actions.
        if not (visit.dataset.record_count or any(month.actions.calls for month in visit.dataset.monthly.months)):
            sentence = "The sources hold no approval records yet, so there is nothing to judge."
            write(notice("insufficient_data", sentence, link("./sources", "See what was read, or add a source.")))
        else:
            show(choose_view(visit, path, follows))

    return Screen(path, title, with_view)


MENU = (
    Page(
        "Overview",
        "monitor_heart",
        [_of_period("", "Overview", overview.show), _of_period("trends", "Trends", trends.show, ["gate"])],
    ),
    Page(
        "Gates", "door_front", [_of_period("gates", "Gates", gates.show), _of_period("tools", "Tools", tools.show, [])]
    ),
    Page(
        "Checks",
        "verified_user",
        [
            _of_period("controls", "Controls", controls.show),
            _of_period("spot-checks", "Spot checks", spot_checks.show, ["gate"]),
        ],
    ),
    Page(
        "People",
        "groups",
        [_of_period("workload", "Workload", workload.show), _of_period("approver", "Approver", approver.show)],
    ),
    Page("Advice", "lightbulb", [_of_period("advice", "Advice", advice.show, ["gate"])]),
    Page(
        "Evidence",
        "table_rows",
        [_of_period("records", "Records", records.show), _of_period("downloads", "Downloads", downloads.show, [])],
    ),
    Page(
        "Set-up",
        "tune",
        [Screen("sources", "Sources", sources_page.show), Screen("thresholds", "Thresholds", thresholds.show)],
    ),
)
PAGE_OF = {screen: page for page in MENU for screen in page.screens}


def menu(visit: Visit, current: Screen) -> Html:
    """A link to the first screen of each page that the visitor may open.

    `st.page_link` would take a search out of the address that Back returns to.
    """
    links = []
    for page in MENU:
        if first := next((screen for screen in page.screens if visit.may_open(screen.path)), None):
            here = "page" if current in page.screens else "false"
            links.append(link(_address(first, current), page.title, data_icon=page.icon, aria_current=here))
    return tag("nav.menu", links)


def tabs(visit: Visit, current: Screen) -> Html:
    """The screen's title, among links to the page's other screens."""
    screens = (screen for screen in PAGE_OF[current].screens if screen is current or visit.may_open(screen.path))
    titles = (tag("h1", it.title) if it is current else link(_address(it, current), it.title) for it in screens)
    return tag("nav.tabs", titles)


def _address(screen: Screen, current: Screen) -> str:
    # After the Sources page there may be other sources, with other months and names.
    return address_of(screen.path, {} if current.path == "sources" else period_and_filters(st.query_params))
