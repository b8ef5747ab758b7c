"""Time changes of page and month, and searches, in Chromium, on a dashboard of 1,000,000 simulated records.

Run: python benchmarks/dashboard.py [ROWS]
"""

import shutil
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlencode, urljoin

import polars as pl
from playwright.sync_api import Locator, Page, sync_playwright
from process import OVERSIGHT
from simulated_log import write_log

# Each page's title, and how many charts it draws.
PAGES = {"Trends": 6, "Gates": 0, "Controls": 0, "Workload": 2, "Approver": 0, "Records": 0, "Overview": 0}
MENU_ENTRIES = {"Controls": "Checks", "Workload": "People", "Records": "Evidence"}
MONTHS = {"March 2025": "2025-03", "July 2025": "2025-07", "October 2025": "2025-10"}
READING_SECONDS = 3
NOWHERE = "zebra"
# A name, an id, the start of a word, a word that no record has, and several words.
SEARCHES = ("approver17@example.com", "FW-100017", "photo", NOWHERE, "damaged rejected gate_4")
REQUEST = "Refund order FW-{} to the original card. The customer says that it arrived damaged, and sent photographs."

# The page is done when its run has ended, nothing of the last one is left, and every chart has its axes.
DRAWN = """([title, charts, period]) =>
    document.querySelector("h1")?.textContent === title
    && (!period || document.querySelector(`[data-testid=stMain] a[href*="period=${period}"]:not(.mark)`))
    && document.querySelector("[data-test-script-state=notRunning]")
    && !document.querySelector("[data-stale=true], [data-testid=stSkeleton]")
    && document.querySelectorAll(".js-plotly-plot:has(.xtick)").length === charts"""


def timed(page: Page, act: Callable[[], object], title: str, period: str = "") -> float:
    start = time.perf_counter()
    act()
    page.wait_for_function(DRAWN, arg=[title, PAGES[title], period])
    return time.perf_counter() - start


def link_to(page: Page, title: str) -> Locator:
    """The one click that opens a screen: its entry in the menu, or its tab once that page is open."""
    menu, tab = page.get_by_test_id("stSidebar"), page.locator(".tabs").get_by_role("link", name=title)
    return tab if tab.count() else menu.get_by_role("link", name=MENU_ENTRIES.get(title, title))


def walk(page: Page, address: str) -> None:
    received: list[int] = []
    page.on("websocket", lambda socket: socket.on("framereceived", lambda frame: received.append(len(frame))))
    print(f"First page in a new browser: {timed(page, partial(page.goto, address), 'Overview'):.2f} s\n")
    arrivals, changes, sent = defaultdict(list), defaultdict(list), defaultdict(list)
    for _ in range(4):
        for title in PAGES:
            received.clear()
            arrivals[title].append(timed(page, link_to(page, title).click, title))
            sent[title].append(sum(received))
    for title in PAGES:
        timed(page, link_to(page, title).click, title)
        for month, label in MONTHS.items():
            page.get_by_role("combobox", name="Period").fill(month)
            option = page.get_by_role("option", name=month, exact=True)
            option.wait_for()
            changes[title].append(timed(page, option.click, title, label))

    print(f"{'Page':<10}{'First visit':>13}{'Later visits':>14}{'Change month':>14}{'Sent':>10}")
    for title in PAGES:
        first, *later = arrivals[title]
        times = f"{first:>11.2f} s{median(later):>12.2f} s{median(changes[title]):>12.2f} s"
        print(f"{title:<10}{times}{max(sent[title]) / 1000:>7.0f} kB")


def read_first(page: Page, address: str) -> None:
    """`walk` leaves the first page at once, while Plotly is still loading. A reader stays for a moment."""
    timed(page, partial(page.goto, address), "Overview")
    page.wait_for_timeout(READING_SECONDS * 1000)
    seconds = timed(page, link_to(page, "Trends").click, "Trends")
    print(f"\nFirst visit to Trends in a new browser, after {READING_SECONDS} s on the first page: {seconds:.2f} s")


def search(page: Page, address: str) -> None:
    timed(page, partial(page.goto, address), "Overview")
    print(f"\n{'Search':<26}{'One month':>11}{'All time':>11}")
    seconds = defaultdict(list)
    for period in ("2025-01", "all"):
        timed(page, partial(page.goto, urljoin(address, f"records?period={period}")), "Records")
        for words in SEARCHES:
            page.get_by_role("searchbox").fill(words)
            start = time.perf_counter()
            page.keyboard.press("Enter")
            # The links in a result carry its search.
            found = page.locator(f'.opens[href*="{urlencode({"search": words})}"]').first
            (page.get_by_text("No record matches") if words == NOWHERE else found).wait_for()
            seconds[words].append(time.perf_counter() - start)
    for words, (month, ever) in seconds.items():
        print(f"{words:<26}{month:>9.2f} s{ever:>9.2f} s")


@contextmanager
def serving(log: Path, what: str) -> Iterator[str]:
    """Yield the link to a dashboard of this log."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    start = time.perf_counter()
    command = [OVERSIGHT, "dashboard", log.name, "--port", str(port)]
    with subprocess.Popen(command, cwd=log.parent, stdout=subprocess.PIPE) as server:
        try:
            if not (said := server.stdout.readline().decode().split()):
                sys.exit("The dashboard did not start.")
            print(f"{what} read and assessed at launch: {time.perf_counter() - start:.1f} s")
            yield said[-1]
        finally:
            server.terminate()


def main(rows: int) -> None:
    with TemporaryDirectory() as folder, sync_playwright() as playwright:

        def in_a_new_browser(visit: Callable[[Page, str], None], address: str) -> None:
            with playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-gpu"]
            ) as browser:
                page = browser.new_page(viewport={"width": 1440, "height": 900})
                page.set_default_timeout(300_000)
                visit(page, address)

        write_log(log := Path(folder) / "approvals.csv", rows)
        with serving(log, f"{rows:,} records") as address:
            in_a_new_browser(walk, address)
            in_a_new_browser(read_first, address)
        # Most of a search's time goes on the text of requests, which the log lacks.
        text = pl.format(REQUEST, pl.int_range(pl.len()) + 100_000)
        pl.read_csv(log).with_columns(shown=text).write_csv(log := log.with_name("with-text.csv"))
        with serving(log, "\nThe same with request text,") as address:
            in_a_new_browser(search, address)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
