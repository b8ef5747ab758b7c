"""The three jobs, and the promises that only a browser can check, on the served dashboard."""

import json
import re
import shutil
from importlib.resources import files
from zipfile import ZipFile

import polars as pl
import pytest
from playwright.sync_api import expect

from oversight_health.analytics.wording import duration, percent
from oversight_health.dashboard.navigation import PAGE_OF
from tests.support.dashboard import log_rows, serving, untidy_export
from tests.support.pages import choose, figure, go, settled, visiting
from tests.support.postgres import free_port

SAMPLE = files("oversight_health.sample_data")


@pytest.fixture(scope="module")
def company(tmp_path_factory):
    """A copy of the sample data, served as a company's own."""
    folder = tmp_path_factory.mktemp("company")
    for name in ("oversight.toml", "roster.csv", "support-desk.csv", "back-office.parquet", "it-agent.sqlite"):
        shutil.copy(SAMPLE / name, folder)
    with serving(folder) as port:
        yield port


def test_a_compliance_lead_reviews_the_month_and_signs_it_off(chromium, company):
    with visiting(chromium, company) as page:
        expect(page.locator(".headline")).to_contain_text("Approvals in June 2026 need action")
        expect(page.locator(".findings article")).to_have_count(3)
        choose(page, "Period", "February 2026")
        settled(page, "No signs of rubber-stamping were found")

        go(page, "Trends")
        expect(page).to_have_url(re.compile(r"/trends\?period=2026-02$"))
        expect(page.locator(".js-plotly-plot")).to_have_count(6)
        page.go_back()
        settled(page, "Each gate, month by month")
        page.locator(".grid tr").filter(has_text="deploy_release").get_by_role("link", name="Alert").first.click()
        settled(page, "deploy_release, March 2026")
        go(page, "Controls")
        expect(page.locator("article")).to_contain_text("A timeout let the action through")

        go(page, "Overview")
        page.locator("article").filter(has_text="A timeout").get_by_role("link", name="Review").click()
        dialog = page.get_by_role("dialog")
        dialog.get_by_role("button", name="Cancel").click()
        expect(dialog).to_have_count(0)
        settled(page)
        page.locator("article").filter(has_text="A timeout").get_by_role("link", name="Review").click()
        dialog.get_by_role("textbox", name="Note").fill("The timer now denies.")
        page.mouse.click(5, 900)
        dialog.get_by_role("textbox", name="Your name").fill("Dana Ito")
        dialog.get_by_role("button", name="Save review").click()
        settled(page, "Explained by Dana Ito (name not verified)")
        expect(dialog).to_have_count(0)
        page.get_by_text("items unreviewed").click()
        page.get_by_role("button", name="Sign off March 2026").click()
        settled(page, "Signed off by Dana Ito")
        page.reload()
        settled(page, "Signed off by Dana Ito")


def test_the_overview_opens_at_its_name(chromium, company):
    with visiting(chromium, company, "overview?period=2026-02") as page:
        settled(page, "No signs of rubber-stamping were found")
        expect(page.get_by_text("Page not found")).to_have_count(0)


def test_a_link_is_one_step_back_and_opens_its_page_at_the_top(chromium, company):
    with visiting(chromium, company, "?period=2026-02") as page:
        page.set_viewport_size({"width": 1440, "height": 400})
        page.locator(".grid tr").filter(has_text="deploy_release").get_by_role("link", name="Alert").first.click()
        settled(page, "deploy_release, March 2026")
        expect(page).to_have_url(re.compile(r"/gates\?.*period=2026-03"))
        expect(page.get_by_role("heading", level=1)).to_be_in_viewport()
        page.go_back()
        expect(page).to_have_url(re.compile(r"/\?period=2026-02$"))
        settled(page, "No signs of rubber-stamping were found")


def test_charts_follow_the_month_the_theme_and_the_window(chromium, company):
    with visiting(chromium, company, "trends?period=2026-02") as page:
        band = page.locator(".js-plotly-plot").first.locator(".shapelayer path")
        february = band.get_attribute("d")
        choose(page, "Period", "May 2026")
        expect(band).not_to_have_attribute("d", february)
        label = page.locator(".ytick text").first
        expect(label).to_have_css("fill", "rgb(88, 97, 115)")
        page.emulate_media(color_scheme="dark")
        expect(label).to_have_css("fill", "rgb(160, 170, 187)")
        page.set_viewport_size({"width": 1024, "height": 1000})
        page.wait_for_function("[...document.querySelectorAll('.main-svg')].every(it => it.clientWidth < 400)")


def test_a_manager_finds_the_overloaded_approver_and_who_could_help(chromium, company):
    with visiting(chromium, company, "workload") as page:
        for group, chart in (
            ("Share of each gate", "Each person's share of each gate"),
            ("Push-back and fatigue", "Speed and push-back as work piles up"),
            ("Load", "Decisions by person and week"),
        ):
            page.get_by_role("radio", name=group).click()
            expect(page.get_by_role("figure", name=chart)).to_be_visible()
            settled(page)
        choose(page, "Team", "Support")
        settled(page, "not narrowed by the team filter")
        card = page.locator("article").filter(has_text="Heavy workload")
        expect(card).to_contain_text(re.compile("issue_refund .*Priya Raman"))
        card.get_by_role("link", name="Marta Lindgren").click()
        settled(page, "Marta Lindgren (Support), June 2026")
        expect(page.locator("article").first).to_contain_text("too fast to have been read")
        expect(page.locator(".verdict .pill").first).to_have_text("Alert")
        expect(page).to_have_url(re.compile(r"/approver\?.*team=Support.*&approver=Marta"))


def test_an_auditor_reaches_a_record_in_two_clicks_and_takes_the_evidence(chromium, company, oversight, tmp_path):
    with visiting(chromium, company, color_scheme="dark") as page:
        page.locator("article").filter(has_text="A refused action ran anyway").get_by_text("See 1 record").click()
        settled(page, "The records behind")
        page.get_by_role("link", name="Jun 2026").click()
        dialog = page.get_by_role("dialog")
        expect(dialog).to_contain_text("delete_customer_data: rejected")
        expect(dialog).to_contain_text("It ran")
        expect(dialog.locator("pre").first).to_have_css("color-scheme", "dark")
        page.keyboard.press("Escape")
        expect(page).not_to_have_url(re.compile("record="))
        settled(page)

        page.get_by_role("link", name="Show all records").click()
        settled(page, "1 to 25 of")
        page.get_by_role("button", name="Next page").click()
        settled(page, "26 to 50 of")
        page.get_by_role("searchbox").fill("no such words")
        page.keyboard.press("Enter")
        settled(page, "No record matches")

        go(page, "Downloads")
        for title in ("PDF report", "workbook", "evidence pack"):
            with page.expect_download() as started:
                page.get_by_role("button", name=f"Download {title}").click()
            started.value.save_as(tmp_path / started.value.suggested_filename)
    assert (tmp_path / "oversight-2026-06.pdf").read_bytes().startswith(b"%PDF")
    with ZipFile(tmp_path / "oversight-2026-06.xlsx") as workbook:
        assert "xl/workbook.xml" in workbook.namelist()
    assert oversight("verify", "oversight-2026-06.zip").exit_code == 0


def test_an_untidy_upload_is_read_through_to_its_figures_for_its_visitor_alone(chromium, tmp_path):
    with serving(tmp_path) as port, visiting(chromium, port) as page:
        page.get_by_role("link", name="Simulated sample data").click()
        settled(page, "Upload a file")
        upload = {"name": "freigaben.csv", "mimeType": "text/csv", "buffer": untidy_export()}
        page.locator("input[type=file]").first.set_input_files(upload)
        for problem, label, option in (
            ("is not UTF-8 text", "Encoding", "Windows, Western"),
            ("could be day-first or month-first", "Date order", "Day first"),
            ("were not understood", "Meaning of answer 1", "Rejected"),
        ):
            settled(page, problem)
            choose(page, label, option)
            page.get_by_role("button", name="Read it this way").click()
        expect(page.get_by_text("were not understood")).to_have_count(0)
        settled(page, "120 used and 1 skipped")
        page.get_by_role("link", name="See the verdict").click()
        expect(figure(page, "Decisions")).to_have_text("120")
        expect(figure(page, "Approval rate")).to_have_text("83%")
        page.on("dialog", lambda question: question.dismiss())
        with page.expect_event("dialog"):
            page.evaluate("setTimeout(() => location.reload())")
        expect(figure(page, "Decisions")).to_have_text("120")

        with visiting(chromium, port, "sources") as other:
            settled(other, "Simulated sample data")
            expect(other.get_by_text("freigaben")).to_have_count(0)


def test_a_checkpoint_database_shows_the_figures_that_check_gives(chromium, oversight, tmp_path):
    shutil.copy(SAMPLE / "it-agent.sqlite", tmp_path / "checkpoints.sqlite")
    (checked,) = json.loads(oversight("check", "checkpoints.sqlite", "--format", "json").stdout)["periods"]
    summary = checked["summary"]
    assert summary["decisions"] > 10
    with serving(tmp_path, "checkpoints.sqlite") as port, visiting(chromium, port) as page:
        expect(page.locator(".headline")).to_have_text(checked["headline"])
        expect(figure(page, "Decisions")).to_have_text(f"{summary['decisions']:,}")
        expect(figure(page, "Approval rate")).to_have_text(percent(summary["approval_rate"]))
        expect(figure(page, "Median wait")).to_contain_text(duration(summary["median_wait_seconds"]))
        expect(figure(page, "Top approver")).to_have_text(percent(summary["top_approver_share"]))


def test_markup_in_names_stays_text_on_every_page_and_chart(chromium, tmp_path):
    planted = f"http://127.0.0.1:{free_port()}"
    gate = f'<b>G</b> ![i]({planted}/g.png) <img src="{planted}/h.png"> **x** :red[y] $z$ -> :smile:'
    person = f'<a href="{planted}">P</a> ![i]({planted}/p.png) [l]({planted}) <script>document.title=1</script>'
    rows = log_rows(260, approvers=[person] * 9 + ["Ben", "Cai"], gates=[gate])
    answers = pl.when(pl.int_range(pl.len()) == 1).then(pl.lit(gate)).otherwise("outcome")
    rows.with_columns(outcome=answers, shown=pl.lit(gate), comment=pl.lit(person)).write_csv(tmp_path / "log.csv")

    def nothing_is_live(page):
        settled(page)
        expect(page.locator(".js-plotly-plot:not(:has(.main-svg .xtick))")).to_have_count(0)
        live = page.evaluate(
            """planted => [...document.querySelectorAll("body *")].filter(element =>
                ["href", "src", "xlink:href"].some(name => element.getAttribute(name)?.startsWith(planted))
                || element.textContent === "G" || element.textContent === "P" || element.textContent === "x"
            ).map(element => element.outerHTML)""",
            planted,
        )
        assert live == []

    # The content security policy would hide a fault in the escaping, so it is switched off.
    with serving(tmp_path, "log.csv") as port, visiting(chromium, port, bypass_csp=True) as page:
        expect(page.locator(".grid")).to_contain_text(gate)
        choose(page, "Gate", "<b>G")
        settled(page, f"Measures at {gate}")
        choose(page, "Approver", "<a href")
        settled(page, "not narrowed by the approver filter")
        for screen in PAGE_OF:
            go(page, screen.title)
            nothing_is_live(page)

        go(page, "Workload")
        choose(page, "Approver", "<a href")
        expect(page.locator(".js-plotly-plot").first.locator(".ytick")).to_have_count(1)
        settled(page)
        expect(page.locator(".ytick").first).to_contain_text('<a href="http')
        page.locator(".js-plotly-plot").first.locator(".bars .point").first.hover(force=True)
        expect(page.locator(".hovertext")).to_contain_text(person)
        nothing_is_live(page)
        for group in ("Share of each gate", "Push-back and fatigue"):
            page.get_by_role("radio", name=group).click()
            settled(page, "Does any gate rest" if "gate" in group else "Does care fade")
            nothing_is_live(page)
        go(page, "Records")
        page.get_by_role("link", name="Mar 2026").first.click()
        expect(page.get_by_role("dialog")).to_contain_text(person)
        nothing_is_live(page)


def test_a_shared_dashboard_signs_with_the_name_in_the_proxys_header(chromium, tmp_path):
    log_rows().write_csv(tmp_path / "log.csv")
    (tmp_path / "oversight.toml").write_text('access.reviewers = ["dana@example.com"]', encoding="utf-8")
    signed_in = {"X-Forwarded-User": "dana@example.com"}
    with (
        serving(tmp_path, "log.csv", "--shared") as port,
        visiting(chromium, port, extra_http_headers=signed_in) as page,
    ):
        page.get_by_role("button", name="Sign off March 2026").click()
        settled(page, "Signed off by dana@example.com on")
