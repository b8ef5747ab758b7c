"""The dashboard's pages. Each is one entry in the menu, and its screens are the tabs across its top."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from urllib.parse import urlencode

import streamlit as st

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
from oversight_health.dashboard.state.view import HELD_ACROSS_PAGES, View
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

    def open_to(self, visit: Visit) -> list[Screen]:
        return [screen for screen in self.screens if visit.may_open(screen.path)]


def _of_period(path: str, title: str, show: Callable[[View], None]) -> Screen:
    """A screen about one period, under the filter bar."""

    def with_view(visit: Visit) -> None:
        # An agent with no gate at all has only actions.
        if not (visit.dataset.record_count or any(month.actions.calls for month in visit.dataset.monthly.months)):
            sentence = "The sources hold no approval records yet, so there is nothing to judge."
            write(notice("insufficient_data", sentence, link("./sources", "See what was read, or add a source.")))
        else:
            show(choose_view(visit, path))

    return Screen(path, title, with_view)


MENU = (
    Page(
        "Overview",
        "monitor_heart",
        [_of_period("", "Overview", overview.show), _of_period("trends", "Trends", trends.show)],
    ),
    Page("Gates", "door_front", [_of_period("gates", "Gates", gates.show), _of_period("tools", "Tools", tools.show)]),
    Page(
        "Checks",
        "verified_user",
        [_of_period("controls", "Controls", controls.show), _of_period("spot-checks", "Spot checks", spot_checks.show)],
    ),
    Page(
        "People",
        "groups",
        [_of_period("workload", "Workload", workload.show), _of_period("approver", "Approver", approver.show)],
    ),
    Page("Advice", "lightbulb", [_of_period("advice", "Advice", advice.show)]),
    Page(
        "Evidence",
        "table_rows",
        [_of_period("records", "Records", records.show), _of_period("downloads", "Downloads", downloads.show)],
    ),
    Page(
        "Set-up",
        "tune",
        [Screen("sources", "Sources", sources_page.show), Screen("thresholds", "Thresholds", thresholds.show)],
    ),
)
PAGE_OF = {screen: page for page in MENU for screen in page.screens}


def _held(current: str) -> dict[str, str]:
    # Other sources have other months and names.
    if current == "sources":
        return {}
    return {name: st.query_params[name] for name in HELD_ACROSS_PAGES if name in st.query_params}


def show_menu(visit: Visit, routes: Mapping[str, st.Page], current: str) -> None:
    with st.container(gap=6, key="menu"):
        for page in MENU:
            if offered := page.open_to(visit):
                is_here = any(screen.path == current for screen in page.screens)
                st.container(key="here" if is_here else None).page_link(
                    routes[offered[0].path],
                    label=page.title,
                    icon=f":material/{page.icon}:",
                    query_params=_held(current),
                    width="stretch",
                )


def tabs(visit: Visit, current: Screen) -> Html:
    """The screen's title, among links to the page's other screens."""
    query = f"?{urlencode(held)}" if (held := _held(current.path)) else ""
    return tag(
        "nav.tabs",
        (
            tag("h1", screen.title) if screen is current else link(f"./{screen.path}{query}", screen.title)
            for screen in PAGE_OF[current].screens
            if screen is current or visit.may_open(screen.path)
        ),
    )
