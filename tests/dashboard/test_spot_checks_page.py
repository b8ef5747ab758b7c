import re
from pathlib import Path

import polars as pl
import pytest
from playwright.sync_api import expect

from oversight_health.dashboard.state.dataset import Launch, Served
from oversight_health.evidence.spot_checks.check_entries import load_checks
from tests.support.dashboard import Tab, log_rows, serving
from tests.support.pages import go, press, settled, visiting
from tests.support.reports import write_log
from tests.support.second_reviews import agrees, doubts_quinn, filled, record_of, team, workplace

PAGE = "spot-checks"


@pytest.fixture
def records(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return workplace(tmp_path, [row | {"shown": "Refund <b>this</b> order"} for row in team()])


def started(tab, name="Dana Weiss"):
    return tab.set("text_input", "Second reviewer's name", name).press("Start reviewing")


def test_a_reviewer_works_by_keyboard_and_comes_back_another_day(chromium, records, tmp_path):
    def start(page):
        page.get_by_role("textbox", name="Second reviewer's name").fill("Dana Weiss")
        press(page, "Start reviewing", "Would you approve this")

    def answer(page, number):
        settled(page, f"Request {number} of 24")
        expect(page.get_by_test_id("stMain")).not_to_contain_text(re.compile("Quinn|Okafor|Lund"))
        expect(page.locator(".request")).to_contain_text("Refund <b>this</b> order")
        verdict = agrees(records[record_of(page.locator(".request").inner_text())])
        page.keyboard.press("y" if verdict == "approve" else "n")

    with serving(tmp_path) as port:
        with visiting(chromium, port, PAGE) as page:
            settled(page, "To know the share within")
            page.get_by_role("spinbutton", name="Approvals to draw").fill("20")
            page.get_by_role("spinbutton", name="More for each person").fill("0")
            press(page, "Draw the sample", "20 are still to be reviewed")
            start(page)
            page.keyboard.press("u")
            settled(page, "Request 2 of 24")
            page.keyboard.press("b")
            settled(page, "You answered: Unsure")
            for number in range(1, 4):
                answer(page, number)
            settled(page, "Request 4 of 24")
        with visiting(chromium, port, PAGE) as page:
            start(page)
            for number in range(4, 25):
                answer(page, number)
            settled(page, "That was the last of your 24 requests")
            press(page, "See the results", "would not have given 0% of the approvals")
            expect(page.get_by_test_id("stMain")).to_contain_text("4 of 4")
            go(page, "Overview")


def test_an_imported_sheet_settles_the_case_on_every_page(records, oversight):
    tab = Tab.on().open(PAGE).press("Draw the sample")
    assert "Watch" in tab.open("approver", approver="Quinn Ash").text
    oversight("spot-check", "draw", "--output", "sheet.csv")
    done = write_log(Path("done.csv"), filled(Path("sheet.csv"), records)).read_bytes()
    tab.open(PAGE).widget("file_uploader", "The filled-in sheet").upload("done.csv", done)
    tab.set("text_input", "Who filled it in", "Dana Weiss").press("Import verdicts")
    assert "Kept 108 verdicts." in tab.text
    assert "so they are cleared" in tab.text
    assert "so they are cleared" in tab.open("approver", approver="Quinn Ash").text


def test_nobody_is_shown_their_own_decisions(records):
    tab = started(Tab.on().open(PAGE).press("Draw the sample"), "quinn.ash@example.com")
    shown = tab.app.session_state["second-review"].items["parameters"]
    assert {records[record_of(text)]["approver"] for text in shown} == {"Ben Okafor", "Cy Lund"}


def test_a_signed_in_reviewer_is_verified_and_a_viewer_cannot_draw(records):
    served = Served(Launch(user_header="X-User"))
    assert not Tab(served, "vic", role="viewer").open(PAGE).has("button", "Draw the sample")
    Tab(served, "dana").open(PAGE).press("Draw the sample").press("Start reviewing").press("Approve")
    [given] = load_checks("oversight-history.sqlite").opinions
    assert (given.reviewer.name, given.reviewer.verified) == ("dana", True)


def test_without_request_text_the_page_says_that_it_cannot_be_done(tmp_path, records):
    workplace(tmp_path, [row | {"parameters": None} for row in team()])
    tab = Tab.on().open(PAGE)
    assert "no request text was kept" in tab.text
    assert not tab.has("button", "Draw the sample")


def test_the_sample_has_a_finished_check_and_one_to_try_that_is_never_stored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    served = Served(Launch(sample=True))
    tab = Tab(served).open(PAGE, period="2026-05")
    assert "which bears out the alert" in tab.text
    assert "A second reviewer would not have approved" in tab.text
    assert not tab.has("button", "Start reviewing")
    assert tab.widget("button", "Go over your answers").proto.type == "secondary"
    started(tab.open(PAGE).press("Draw the sample")).press("Approve").press("Approve").press("Stop for now")
    assert "blind review" in tab.text
    assert "blind review" not in Tab(served).open(PAGE).text
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("user", ["vic", "lee"])
def test_a_viewer_or_manager_gets_the_answer_and_no_request_note_or_reviewer(tmp_path, records, oversight, user):
    (tmp_path / "roster.csv").write_text("approver,team\nBen Okafor,Support\n")
    workplace(tmp_path, list(records.values()), 'roster = "roster.csv"\n[access]\nmanagers = { Support = ["lee"] }\n')
    oversight("spot-check", "draw", "--output", "sheet.csv")
    rows = [row | {"note": "Far too large"} for row in filled(Path("sheet.csv"), records, doubts_quinn)]
    oversight("spot-check", "import", write_log(Path("done.csv"), rows), "--reviewer", "Dana Weiss")
    served = Served(Launch(user_header="X-User"))
    tab = Tab(served, user, role=None).open(PAGE)
    assert "A second reviewer would not have given" in tab.text
    private = ["Far too large", "Dana", "Quinn", "still to be reviewed", "were drawn", "record=", "Refund <b>"]
    assert [words for words in private if words in tab.html + tab.text] == []
    assert [button.label for button in tab.app.main.button] == []


def handed_in(tab, records, name, wrong=""):
    done = write_log(Path("done.csv"), filled(Path("sheet.csv"), records)).read_bytes()
    tab.open(PAGE).widget("file_uploader", "The filled-in sheet").upload("done.csv", done)
    tab.set("text_input", "If it went in under a wrong name before, that name", wrong)
    return tab.set("text_input", "Who filled it in", name).press("Import verdicts").text


def test_a_typed_name_gets_nobody_round_their_sign_in(records, oversight):
    oversight("spot-check", "draw", "--output", "sheet.csv")
    served = Served(Launch(user_header="X-User"))
    Tab(served, "dana").open(PAGE).press("Start reviewing").press("Reject")
    tab = Tab(served, "quinn.ash@example.com")
    assert "a typed name cannot add to them" in handed_in(tab, records, "dana")
    assert "nobody reviews their own" in handed_in(tab, records, "Eli Lenient")
    assert "Watch" in tab.open("approver", approver="Quinn Ash").text
    assert "The import under Eli Lenient no longer counts" in handed_in(tab, records, "Eli Strict", "Eli Lenient")
    assert list(tab.app.session_state["visit"].folder.iterdir()) == []


def test_an_erasure_ends_a_sitting_that_holds_the_text(records, oversight):
    served = Served(Launch())
    tab = started(Tab(served).open(PAGE).press("Draw the sample"))
    oversight("erase", "--person", "Quinn Ash", "--yes", "--note", "Asked")
    assert "Would you approve this" not in tab.press("Refresh").text


def test_the_catch_rate_is_said_and_charted_for_the_gate_chosen(sample):
    tab = Tab(sample).open(PAGE, period="2026-06", gate="issue_refund")
    assert "Approvers caught 4 of the 5 planted bad requests" in tab.text
    assert "Catch rate by month" in tab.text
    assert "Catch rate by month" not in tab.open(PAGE, period="2026-06", gate="change_price").text


def test_a_month_with_no_planted_request_is_a_gap_in_the_chart():
    months = [log_rows(4, start=f"2026-0{month}-02T09:00:07").with_columns(planted=month != 4) for month in (3, 4, 5)]
    pl.concat([*months, log_rows(start="2026-06-02T09:00:07").with_columns(planted=False)]).write_csv("log.csv")
    (chart,) = Tab.on("log.csv").open(PAGE).charts
    assert chart["data"][0]["y"] == [0.25, None, 0.25, None]


def test_without_plants_it_says_so_and_how_to_start():
    log_rows().write_csv("log.csv")
    text = Tab.on("log.csv").open(PAGE).text
    assert "No known-bad request was planted in this period." in text
    assert "takes 15 answered plants a month" in text
    assert "cannot run whatever is answered" in text


def test_an_answer_from_an_earlier_sitting_is_changed_only_with_a_reason(records):
    tab = started(Tab.on().open(PAGE).press("Draw the sample")).press("Reject").press("Stop for now")
    assert "no longer blind" in started(tab).press("Back").press("Approve").text
    tab.set("text_input", "Note (optional; write it before you answer)", "Wrong key.").press("Approve")
    kept = [
        (it.verdict, it.is_correction) for by in load_checks("oversight-history.sqlite").opinions for it in by.items
    ]
    assert kept == [("reject", False), ("approve", True)]
