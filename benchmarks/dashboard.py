"""Time changes of page and month in Chromium, on a dashboard of 1,000,000 simulated records.

Run: python benchmarks/dashboard.py [ROWS]
"""

import shutil
import socket
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import Locator, Page, sync_playwright
from process import OVERSIGHT
from simulated_log import write_log

# Each page's title, and how many charts it draws.
PAGES = {"Trends": 6, "Gates": 0, "Controls": 0, "Workload": 2, "Approver": 0, "Records": 0, "Overview": 0}
MENU_ENTRIES = {"Controls": "Checks", "Workload": "People", "Records": "Evidence"}
MONTHS = {"March 2025": "2025-03", "July 2025": "2025-07", "October 2025": "2025-10"}
READING_SECONDS = 3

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


def main(rows: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        new_browser = partial(
            playwright.chromium.launch, executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        write_log(Path(folder) / "approvals.csv", rows)
        start = time.perf_counter()
        command = [OVERSIGHT, "dashboard", "approvals.csv", "--port", str(port)]
        with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE) as server:
            try:
                if not (said := server.stdout.readline().decode().split()):
                    sys.exit("The dashboard did not start.")
                print(f"{rows:,} records read and assessed at launch: {time.perf_counter() - start:.1f} s")
                for visit in (walk, read_first):
                    with new_browser() as browser:
                        page = browser.new_page(viewport={"width": 1440, "height": 900})
                        page.set_default_timeout(300_000)
                        visit(page, said[-1])
            finally:
                server.terminate()


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000)
