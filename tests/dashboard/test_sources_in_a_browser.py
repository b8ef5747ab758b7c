"""The Sources page as a new user meets it, month after month."""

import re
import shlex
from pathlib import Path

import polars as pl
from playwright.sync_api import expect

from tests.support.dashboard import checkpointer_in_use, log_rows, serving, untidy_export, workbook
from tests.support.pages import choose, figure, go, press, settled, upload, visiting

MAKEFILE = Path(__file__).parents[2] / "Makefile"
AS_MAKE_RUNS_IT = shlex.split(re.search(r"oversight dashboard(.*)", MAKEFILE.read_text(encoding="utf-8"))[1])
ROSTER = "Name;Email;Role\nJörg;jorg@example.com;finance\nZoë;zoe@example.com;finance\nAna;ana@example.com;finance\n"


def test_a_first_month_a_restart_and_a_second_month_with_a_mistake(chromium, tmp_path):
    with serving(tmp_path, *AS_MAKE_RUNS_IT) as port, visiting(chromium, port, "sources") as page:
        upload(page, {"march.csv": untidy_export()}, "is not UTF-8 text")
        choose(page, "Encoding", "Windows, Western")
        press(page, "Read it this way", "could be day-first or month-first")
        choose(page, "Date order", "Day first")
        press(page, "Read it this way", "were not understood")
        choose(page, "Meaning of answer 1", "Rejected")
        settled(page, "from before this change")
        upload(page, {"people.csv": ROSTER.encode("cp1252")}, "The roster people.csv is not UTF-8", place=1)
        choose(page, "Encoding of the roster", "Windows, Western")
        settled(page, "Which do your records use?")
        choose(page, "The approver, as your records name them", "Name")
        settled(page, "The roster names 3 people.")
        choose(page, "Time zone", "Europe/Berlin")
        press(page, "Save to settings", "Saved to")
    assert 'timezone = "Europe/Berlin"' in (tmp_path / "oversight.toml").read_text(encoding="utf-8")

    april = (
        untidy_export(4, "utf-8-sig").replace(b"Approved;", b"Code 7;", 12).replace(b"Decided at", b"Decided at;Region")
    )
    with serving(tmp_path, *AS_MAKE_RUNS_IT) as port, visiting(chromium, port) as page:
        expect(figure(page, "Approval rate")).to_have_text("83%")
        go(page, "Sources")
        upload(page, {"april.csv": april}, "april.csv has the fields of march.csv")
        choose(page, "Meaning of answer 1", "Approved")
        press(page, "Save to settings", "Saved to")
        expect(page.get_by_text("It lacks")).to_have_count(0)
        go(page, "Overview")
        settled(page, "April 2026")
        expect(figure(page, "Approval rate")).to_have_text("83%")

        go(page, "Sources")
        page.get_by_text("Change how it is read").first.click()
        choose(page, "Meaning of answer 1", "Rejected")
        settled(page, "Not saved yet")
        press(page, "Save to settings", "Saved to")
        go(page, "Overview")
        expect(figure(page, "Approval rate")).to_have_text("73%")


def test_a_database_in_use_is_asked_for_whole(chromium, tmp_path, tmp_path_factory):
    files = checkpointer_in_use(tmp_path_factory.mktemp("agent"))
    with serving(tmp_path) as port, visiting(chromium, port, "sources") as page:
        upload(page, {"agent.sqlite": files["agent.sqlite"]}, "in a second file, agent.sqlite-wal")
        page.get_by_role("button", name="Cancel this upload").click()
        expect(page.get_by_text("in a second file")).to_have_count(0)
        settled(page)
        upload(page, files | {"agent.sqlite-shm": bytes(32_768)}, "30 used")


def test_a_workbook_is_put_right_without_leaving_the_page(chromium, tmp_path):
    times = {"Request": pl.col("requested_at"), "Decision": pl.col("decided_at")}
    apart = [
        time.str.slice(*cut).alias(f"{name} {half}")
        for name, time in times.items()
        for half, cut in (("Date", (0, 10)), ("Time", (11, 8)))
    ]
    live = log_rows().select("gate", "approver", "outcome", *apart, requested_by=pl.lit("Ana"))
    book = workbook(Live=live, Tests=live.head(30).with_columns(approver=pl.lit("Tester")))
    with serving(tmp_path) as port, visiting(chromium, port, "sources") as page:
        upload(page, {"approvals.xlsx": book}, "Records were counted from 2 sheets")
        choose(page, "Sheets to read", "Live")
        page.keyboard.press("Escape")
        settled(page, "from before this change")
        press(page, "Read it this way", "“Live” (240), “Tests” (none)")
        page.get_by_text("Change how it is read").click()
        choose(page, "Who asked", "Do not use any field")
        settled(page, "from before this change")
        go(page, "Overview")
        expect(figure(page, "Decisions")).to_have_text("240")
        expect(figure(page, "Median wait")).to_have_text("10 min")
        expect(page.get_by_text("Approved by its own requester")).to_have_count(0)
