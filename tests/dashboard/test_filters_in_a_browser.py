"""Filters, links, search, downloads and typed values, each as someone at a browser meets them."""

import codecs
import csv
import re
from io import StringIO

import polars as pl
import pytest
from playwright.sync_api import expect

from oversight_health.settings import load_settings
from tests.support.dashboard import log_rows, serving
from tests.support.pages import choose, go, press, settled, visiting
from tests.support.reports import pages_of

SETTINGS = """\
timezone = "Europe/Berlin"
roster = "roster.csv"
sources = [{ location = "billing.csv", name = "billing" }, { location = "eu.csv", name = "billing-eu" }]
"""
ROSTER = "approver,team\nTom Reyes,Support\nInés Núñez,Support\nCai Wu,Finance\n"
PEOPLE = ("Tom Reyes", "Inés Núñez", "Cai Wu")


def billing(count=240):
    """March and April. In April Cai approves two of their own requests and Tom one, and five wait since February."""
    months = [log_rows(count, PEOPLE, start=f"2026-0{month}-02T09:00:07") for month in (3, 4)]
    own = pl.col("request_id").is_in(["2026-04-2", "2026-04-8", "2026-04-6"])
    decided = pl.concat(months).with_columns(
        requester=pl.when(own).then("approver").otherwise(pl.lit("agent")), shown=pl.lit("Refund the customer")
    )
    asked = [f"2026-02-04T09:0{n}:07Z" for n in range(5)]
    waiting = pl.DataFrame({"request_id": list("abcde"), "gate": "wire", "outcome": "pending", "requested_at": asked})
    return pl.concat([decided, waiting], how="diagonal")


def write_company(folder):
    billing().write_csv(folder / "billing.csv")
    log_rows(40, ["Eva Lind"], ["export"], "2026-04-02T12:00:07").drop("opened_at").with_columns(
        request_id="eu-" + pl.col("request_id")
    ).write_csv(folder / "eu.csv")
    (folder / "roster.csv").write_text(ROSTER, encoding="utf-8")
    (folder / "oversight.toml").write_text(SETTINGS, encoding="utf-8")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    write_company(made := tmp_path_factory.mktemp("company"))
    return made


@pytest.fixture(scope="module")
def company(folder):
    with serving(folder) as port:
        yield port


def main(page):
    return page.get_by_test_id("stMain")


def findings(page):
    return page.locator("article, details.folded")


def search(page, words, then):
    page.get_by_role("searchbox").fill(words)
    page.keyboard.press("Enter")
    settled(page, then)


def download(page, button):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    return started.value.path().read_bytes()


def test_a_person_or_team_is_shown_only_their_own_failures(chromium, company):
    with visiting(chromium, company, "?approver=Inés+Núñez") as page:
        settled(page, "The filters hide")
        expect(findings(page).filter(has_text=re.compile("pending|Cai|Tom"))).to_have_count(0)
        page.goto(f"http://127.0.0.1:{company}/controls?team=Finance")
        settled(page, "Control checks")
        expect(page.locator("article")).to_have_count(1)
        expect(page.locator("article")).to_contain_text("Cai Wu")
        expect(main(page)).to_contain_text("The filters hide 2 findings.")


@pytest.mark.parametrize("query", ["approver=Tom+Reyes", "team=Finance", "source=billing"])
def test_no_filter_loses_the_requests_that_wait(chromium, company, query):
    with visiting(chromium, company, f"controls?{query}") as page:
        expect(page.locator("tr").filter(has_text="wire")).to_have_count(5)
        page.get_by_role("link", name="5 requests were").click()
        settled(page, "5 records")


def test_a_source_has_its_own_findings_and_not_those_of_one_named_alike(chromium, company):
    with visiting(chromium, company, "?source=billing") as page:
        expect(main(page)).to_contain_text("Requests pending too long")
        expect(findings(page).filter(has_text="billing-eu")).to_have_count(0)
        choose(page, "Source", "billing-eu")
        expect(findings(page).filter(has_text="billing-eu").first).to_be_visible()
        expect(main(page)).not_to_contain_text("Requests pending too long")


def test_the_records_behind_a_finding_keep_the_filters(chromium, company):
    with visiting(chromium, company, "controls?team=Finance&source=billing") as page:
        page.get_by_role("link", name="See 2 records").click()
        settled(page, "The records behind")
        expect(page.get_by_role("combobox", name="Team", exact=True)).to_have_value("Finance")
        expect(page).to_have_url(re.compile("source=billing"))


def test_the_opening_month_is_in_the_address_and_is_no_step_back(chromium, company):
    with visiting(chromium, company) as page:
        expect(page).to_have_url(re.compile(r"/\?period=2026-04$"))
        steps = page.evaluate("history.length")
        go(page, "Gates")
        expect(page).to_have_url(re.compile(r"/gates\?period=2026-04$"))
        choose(page, "Team", "Finance")
        expect(page).to_have_url(re.compile(r"(?=.*period=2026-04)(?=.*team=Finance)"))
        assert (steps, page.evaluate("history.length")) == (2, 4)


def test_a_search_outlives_back_and_reload_and_goes_with_the_filters(chromium, company):
    with visiting(chromium, company, "records?gate=refund") as page:
        search(page, "Tom", "40 records")
        expect(page).to_have_url(re.compile("search=Tom"))
        go(page, "Gates")
        page.go_back()
        settled(page, "40 records")
        page.reload()
        settled(page, "40 records")
        page.get_by_role("link", name="Apr 2026").first.click()
        expect(page.get_by_role("dialog")).to_contain_text("Tom Reyes")
        page.keyboard.press("Escape")
        settled(page, "40 records")
        search(page, "no such words", "No record matches")
        page.get_by_role("link", name=re.compile("clear the")).click()
        settled(page, "280 records")
        expect(page.get_by_role("searchbox")).to_have_value("")
        page.go_back()
        settled(page, "No record matches")
        expect(page.get_by_role("searchbox")).to_have_value("no such words")


def test_search_finds_whole_words_as_the_screen_shows_them(chromium, company):
    with visiting(chromium, company, "records?period=all") as page:
        for words, found in (("Tom refund", 160), ("waiting", 5), ("17 Mar", 9), ("Nunez deploy", 80)):
            search(page, words, re.compile(rf"(?<!\d){found} records ·"))


def test_the_csv_is_of_what_was_just_typed_and_opens_in_a_spreadsheet(chromium, company):
    with visiting(chromium, company, "records?order=oldest") as page:
        for words, count in (("Cai", 80), ("Eva", 40), ("Núñez deploy", 40)):
            page.get_by_role("searchbox").fill(words)
            file = download(page, "CSV")
            rows = list(csv.DictReader(StringIO(file.decode("utf-8-sig"))))
            assert len(rows) == count
            settled(page, f"{count} records")
        expect(page.locator("tbody tr").first).to_contain_text("3 Apr 2026 11:00:20")
    assert file.startswith(codecs.BOM_UTF8)
    assert rows[0]["When (Europe/Berlin)"] == "2026-04-03 11:00:20"
    assert (rows[0]["Approver"], rows[0]["Review time, at most (seconds)"]) == ("Inés Núñez", "40.0")


def test_a_month_can_be_typed_by_name_and_a_slip_changes_nothing(chromium, company):
    with visiting(chromium, company) as page:
        for typed, then in (("March", "in March 2026"), ("Marhc x", "is not a period")):
            period = page.get_by_role("combobox", name="Period", exact=True)
            period.click()
            period.fill(typed)
            page.keyboard.press("Enter")
            settled(page, then)
            expect(page).to_have_url(re.compile("period=2026-03"))
            expect(period).to_have_value("March 2026")


def test_a_samples_pdf_has_the_sign_off_that_its_page_shows(chromium, tmp_path):
    with serving(tmp_path, "--sample") as port, visiting(chromium, port) as page:
        page.get_by_role("textbox", name="Your name").fill("Dana Ito")
        page.get_by_text("items unreviewed").click()
        press(page, "Sign off June 2026", "Signed off by Dana Ito")
        go(page, "Downloads")
        assert "Dana Ito" in " ".join(pages_of(download(page, "Download PDF report")))


def test_a_file_is_never_of_other_figures_than_its_page_and_a_failure_says_why(chromium, company, folder):
    with visiting(chromium, company, "downloads") as page, visiting(chromium, company) as colleague:
        try:
            billing().drop("requester").head(400).write_csv(folder / "billing.csv")
            press(colleague, "Refresh", "April 2026")
            expect(colleague.get_by_test_id("stSidebar")).to_contain_text("440 records")
            first, *_ = pages_of(download(page, "Download PDF report"))
            settled(page)
            assert page.locator(".headline + p").inner_text() in first
            (folder / "oversight-history.sqlite").write_text("Not a database")
            press(page, "Download workbook", "No file was made")
            expect(page.get_by_role("alert")).to_contain_text("oversight-history.sqlite")
        finally:
            (folder / "oversight-history.sqlite").unlink(missing_ok=True)
            write_company(folder)
            press(colleague, "Refresh", "April 2026")


def test_a_threshold_is_saved_as_typed_or_not_at_all(chromium, tmp_path):
    write_company(tmp_path)
    with (
        serving(tmp_path) as port,
        visiting(chromium, port, "thresholds") as page,
        visiting(chromium, port, "thresholds") as other,
    ):
        for slip, said in (("", "is empty"), ("150", "cannot be “150”"), ("ninety", "cannot be “ninety”")):
            page.get_by_label("Approval rate (%)").fill(slip)
            press(page, "Save thresholds", f"Nothing was saved. Approval rate {said}")
        assert (tmp_path / "oversight.toml").read_text(encoding="utf-8") == SETTINGS

        page.get_by_label("Approval rate (%)").fill("97,5")
        page.keyboard.press("Enter")
        settled(page, "Not saved yet")
        page.get_by_label("Decisions a day").fill("55")
        other.get_by_label("Days a request may wait").fill("3")
        press(other, "Save thresholds", "Saved to")
        press(page, "Save thresholds", "Saved to")
        expect(page.get_by_label("Days a request may wait")).to_have_value("3")
    saved = load_settings(tmp_path / "oversight.toml").thresholds
    assert (saved.approval_rate, saved.decisions_per_day, saved.pending_days) == (0.975, 55, 3)
