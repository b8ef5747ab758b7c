"""What is wrong now, new records arriving, and statuses that agree with what stands beside them."""

import re
from datetime import UTC, datetime, timedelta
from io import BytesIO

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from tests.support.dashboard import serving
from tests.support.live_desk import NOW, careful_days, desk, row, write_log
from tests.support.pages import go, press, settled, visiting

ROWS = [
    *desk(),
    row("own", "2026-06-10T14:00:03", "Cai", gate="deploy", requester="Cai"),
    *careful_days("2026-05-11", "2026-05-29", "Eve", each=9, gate="deploy", seconds=1.5, refuses=False),
    *careful_days("2026-05-11", "2026-05-12", "Eve", each=1, refuses=False),
    *careful_days("2025-04-01", "2025-04-30", "Ana"),
]
SKIPPED = row("skipped", "2026-07-22T14:30:03", outcome="bypassed", gate="deploy", executed="true")


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    log = write_log(tmp_path_factory.mktemp("live") / "log.csv", ROWS)
    with serving(log.parent, log, "--as-of", NOW, "--refresh", 1) as port:
        yield port, log


@pytest.fixture
def arriving(live):
    """The same dashboard, with its log put back afterwards."""
    yield live
    write_log(live[1], ROWS)


def main(page):
    return page.get_by_test_id("stMain")


def test_last_months_pages_say_what_is_wrong_now(chromium, live):
    with visiting(chromium, live[0]) as page:
        for title in ("Trends", "Records", "Thresholds", "Workload"):
            go(page, title)
            expect(page.locator(".now")).to_contain_text("1 alert in the last 30 days · A refused action ran anyway")
        expect(page.locator(".headline")).to_have_text("Over capacity now: Ben since 1 July 2026.")
        go(page, "Controls")
        expect(page.get_by_role("alert")).to_contain_text("1 control has failed in the last 30 days")
        queue = page.locator("table").filter(has_text="Waiting for").locator("tbody tr")
        expect(queue).to_have_text([re.compile("^refund3 d 4 h19 July"), re.compile("^refund2 h22 July")])
        queue.first.get_by_role("link", name="19 July").click()
        expect(page.get_by_role("dialog")).to_contain_text("19 Jul 2026 11:00")


def test_statuses_agree_with_what_is_beside_them(chromium, live):
    with visiting(chromium, live[0], "approver?approver=Cai&period=2026-06") as page:
        expect(page.locator(".verdict.alert .pill")).to_have_text(["Control failed"])

        page.goto(f"http://127.0.0.1:{live[0]}/gates?gate=refund&period=2026-05")
        expect(page.locator(".verdict.alert .pill")).to_have_text(["1 approver flagged"])
        expect(page.locator("article")).to_contain_text("Eve")
        page.goto(f"http://127.0.0.1:{live[0]}/gates?gate=refund&period=2025-04")
        expect(page.locator(".grid th").nth(1)).to_have_text("Apr 2025")
        expect(page.locator(".grid .chosen")).to_have_count(1)

        page.goto(f"http://127.0.0.1:{live[0]}/gates?gate=deploy&period=2026-Q2")
        card = page.locator(".tells .card").filter(has_text="Too fast to read")
        expect(card.locator(".pill")).to_contain_text("in May 2026")
        expect(card).to_contain_text(re.compile(r"The status is that of May 2026, when it was [34]\d%"))

        page.goto(f"http://127.0.0.1:{live[0]}/workload?period=2026-07")
        expect(main(page)).to_contain_text("the records cover only part of it: the week of 20 July 2026")
        page.goto(f"http://127.0.0.1:{live[0]}/trends?by=week")
        expect(page.locator(".js-plotly-plot").first.get_by_text("in part")).to_have_count(2)


def test_a_quarters_pdf_names_the_month_behind_a_status(oversight, live, tmp_path):
    oversight("report", live[1], "--period", "2026-Q2", "--as-of", NOW, "--output", file := tmp_path / "q2.pdf")
    first, *rest = (" ".join(page.extract_text().split()) for page in PdfReader(BytesIO(file.read_bytes())).pages)
    assert re.search(r"(Watch|Alert) in May 2026: [23]\d% too fast to read", first)
    assert "This is not today's queue" in " ".join(rest).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")


def test_new_records_arrive_without_moving_the_page_or_a_note(chromium, arriving):
    port, log = arriving
    with visiting(chromium, port, "controls") as page:
        heading = page.get_by_role("heading", name="Waiting now")
        place = heading.bounding_box()
        page.locator("article").get_by_role("link", name="Review").click()
        note = page.get_by_role("dialog").get_by_role("textbox", name="Note")
        note.fill("Half a sent")
        write_log(log, [*ROWS[:-1], SKIPPED, row("waits-3", "2026-07-22T14:50:00", outcome="pending")])
        expect(page.locator(".now")).to_contain_text(re.compile("2 alerts.*3 requests waiting"))
        page.keyboard.type("ence.")
        expect(note).to_have_value("Half a sentence.")
        assert heading.bounding_box() == place
        page.get_by_role("dialog").get_by_role("button", name="Cancel").click()
        expect(page.get_by_role("dialog")).to_have_count(0)
        settled(page, "Waiting now2 requests waiting")
        press(page, "Show new records", "Waiting now3 requests waiting")

        log.unlink()
        expect(page.locator(".now")).to_contain_text("Nothing could be read since")
        go(page, "Trends")
        expect(main(page)).to_contain_text("there is no such file")
        write_log(log, ROWS)
        expect(page.locator(".now")).to_contain_text(re.compile("^Now 1 alert[^N]*$"))


def test_a_blind_review_shows_no_alert_and_stays_on_its_request(chromium, tmp_path):
    now = datetime.now(UTC)
    rows = careful_days(f"{now - timedelta(days=70):%F}", f"{now - timedelta(days=1):%F}", "Ana")
    log = write_log(tmp_path / "log.csv", rows)
    with serving(tmp_path, log, "--refresh", 1) as port, visiting(chromium, port, "spot-checks") as page:
        expect(page.locator(".now")).to_contain_text(re.compile("No alert in the last 30 days.*Checked at"))
        press(page, "Draw the sample", "still to be reviewed")
        page.get_by_role("textbox", name="Second reviewer's name").fill("Dana Weiss")
        press(page, "Start reviewing", "Request 1 of")
        expect(page.locator(".now")).to_have_count(0)
        request = page.locator(".request").inner_text()
        write_log(log, [*rows, row("ran", now - timedelta(hours=1), outcome="rejected", executed="true")])
        with visiting(chromium, port) as colleague:
            expect(colleague.locator(".now")).to_contain_text("1 alert")
        assert page.locator(".request").inner_text() == request
        page.keyboard.press("y")
        settled(page, "Request 2 of")
