"""Using the served dashboard in a browser, waiting on what it shows and never on the clock."""

import re
from contextlib import contextmanager, suppress

from playwright.sync_api import TimeoutError as PlaywrightTimeoutError
from playwright.sync_api import expect

from oversight_health.dashboard.navigation import PAGE_OF
from tests.support.dashboard import LINKS, PATIENCE_SECONDS

expect.set_options(timeout=PATIENCE_SECONDS * 500)


@contextmanager
def visiting(chromium, port, path="", as_owner=True, **options):
    """A page that fails its test by asking for anything outside the app."""
    home, outside = f"http://127.0.0.1:{port}/", []

    def refuse(route):
        outside.append(route.request.url)
        route.abort()

    context = chromium.new_context(**{"viewport": {"width": 1440, "height": 1000}} | options)
    context.set_default_timeout(PATIENCE_SECONDS * 500)
    context.route(re.compile(f"^(?!{re.escape(home)})"), refuse)
    try:
        if as_owner and "token=" in LINKS.get(port, ""):
            context.request.get(LINKS[port])
        page = context.new_page()
        page.goto(home + path)
        settled(page)
        yield page
    finally:
        context.close()
    assert outside == []


def settled(page, text=None):
    """Wait for some text, and for the run that drew it to end: a click on a half-drawn page can be lost."""
    expect(page.get_by_test_id("stMain")).to_contain_text(text or re.compile(r"\w"))
    expect(page.get_by_test_id("stApp")).to_have_attribute("data-test-script-state", "notRunning")
    expect(page.locator("[data-stale=true], [data-testid=stSkeleton], [data-testid=stException]")).to_have_count(0)


def go(page, title):
    """To a screen by its title: through the menu, and then by its tab if the page opens on another."""
    entry = next(entry for screen, entry in PAGE_OF.items() if screen.title == title)
    heading, tab = page.get_by_role("heading", level=1), page.locator(".tabs").get_by_role("link", name=title)
    if not tab.count():
        page.get_by_test_id("stSidebar").get_by_role("link", name=entry.title).click()
        expect(heading.filter(has_text=title).or_(tab)).to_be_visible()
        settled(page)
    if tab.count():
        tab.click()
    expect(heading).to_have_text(title)
    settled(page)


def choose(page, label, option):
    box = page.get_by_role("combobox", name=label, exact=True)
    wanted = page.get_by_role("option", name=option).first
    # A list closes when the page moves under it, as it does while a fold opens.
    for _ in range(10):
        box.click()
        box.fill(option)
        with suppress(PlaywrightTimeoutError):
            wanted.click(timeout=PATIENCE_SECONDS * 30)
            return
        box.blur()
    raise AssertionError(f"{label} never offered {option}")


def figure(page, name):
    return page.locator(".figures > div").filter(has_text=name).locator("dd")


def upload(page, files, then, place=0):
    chosen = [{"name": name, "mimeType": "application/octet-stream", "buffer": data} for name, data in files.items()]
    page.locator("input[type=file]").nth(place).set_input_files(chosen)
    settled(page, then)


def press(page, name, then):
    page.get_by_role("button", name=name).first.click()
    settled(page, then)
