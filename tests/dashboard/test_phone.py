"""The dashboard on a screen 390 px wide."""

from itertools import combinations

import pytest
from playwright.sync_api import expect

from oversight_health.dashboard.navigation import PAGE_OF
from tests.support.dashboard import serving
from tests.support.pages import settled, visiting

WIDTH = 390
BOXES = (
    "all => all.map(one => ({text: one.textContent, ...one.getBoundingClientRect().toJSON()})).filter(it => it.width)"
)


@pytest.fixture(scope="module")
def phone(chromium, tmp_path_factory):
    screen = {"viewport": {"width": WIDTH, "height": 844}}
    with serving(tmp_path_factory.mktemp("phone"), "--sample") as port, visiting(chromium, port, **screen) as page:
        yield page


def open_screen(page, path):
    page.goto(f"{page.url.rsplit('/', 1)[0]}/{path}")
    settled(page)
    expect(page.locator("[data-testid=stPlotlyChart]:not(:has(.xtick))")).to_have_count(0)


def boxes(locator):
    return locator.evaluate_all(BOXES)


def overlap(one, other):
    across = min(one["right"], other["right"]) - max(one["left"], other["left"])
    return across > 1 and min(one["bottom"], other["bottom"]) - max(one["top"], other["top"]) > 3


def test_the_menu_has_its_own_bar_and_closes_once_a_page_is_chosen(phone):
    open_screen(phone, "")
    button, menu = phone.get_by_test_id("stExpandSidebarButton"), phone.get_by_test_id("stSidebar")
    assert boxes(button)[0]["bottom"] <= boxes(phone.get_by_role("heading", level=1))[0]["top"]
    button.click()
    menu.get_by_role("link", name="People").click()
    expect(phone.get_by_role("heading", level=1)).to_have_text("Workload")
    expect(menu).to_have_attribute("data-collapsed", "true")


def test_the_grid_opens_on_the_latest_month_with_the_gates_names_beside_it(phone):
    open_screen(phone, "")
    latest, name = boxes(phone.locator(".grid th"))[-1], boxes(phone.locator(".grid td"))[0]
    assert latest["text"] == "Jun 2026"
    assert 0 <= name["left"] < name["right"] <= latest["left"] < latest["right"] <= WIDTH


@pytest.mark.parametrize("screen", PAGE_OF, ids=lambda screen: screen.title)
def test_nothing_is_cut_at_the_edge_and_no_label_overprints_another(phone, screen):
    open_screen(phone, screen.path)
    parts = phone.locator("table:not(.grid) td, .pill, .card, .figures dd")
    assert [box["text"] for box in boxes(parts) if box["right"] > WIDTH] == []
    for chart in phone.get_by_test_id("stPlotlyChart").all():
        labels = boxes(chart.locator(".xtick text, .xtitle, .legendtext"))
        assert [(one["text"], other["text"]) for one, other in combinations(labels, 2) if overlap(one, other)] == []
