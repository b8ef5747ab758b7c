"""What the Sources page asks, and what becomes of the answers."""

import tomllib
from pathlib import Path

import polars as pl
import pytest

from tests.support.dashboard import Tab, checkpointer_in_use, log_rows, untidy_export, workbook
from tests.support.postgres import free_port

READ, SAVE = "Read it this way", "Save to settings"
PEOPLE = "Name;Email;Role;From\nJörg;jorg@example.com;finance;01/02/2026\nAna;ana@example.com;finance;01/02/2026\n"


def saved():
    return tomllib.loads(Path("oversight.toml").read_text(encoding="utf-8"))


def own_words(start="2026-03-02T09:00:07"):
    """240 decisions, whose 35 refusals are in words that mean nothing to the reader."""
    return log_rows(start=start).with_columns(pl.col("outcome").replace({"rejected": "Code 7"}))


def uploaded(name, rows):
    content = rows if isinstance(rows, bytes) else rows.write_csv().encode()
    return Tab.on().open("sources").upload(name, content)


def test_everything_on_screen_is_saved_with_no_other_button_pressed():
    tab = uploaded("log.csv", own_words()).set("selectbox", "Meaning of answer 1", "rejected")
    tab.set("selectbox", "Time zone", "Asia/Tokyo").set("selectbox", "Usual date order", "day-first")
    tab.widget("file_uploader", "Or upload a roster").upload("people.csv", b"approver,role\nAna,finance\n")
    assert "Saved to" in tab.press(SAVE).text
    assert saved() == {
        "timezone": "Asia/Tokyo",
        "date_order": "day-first",
        "roster": "uploads/people.csv",
        "sources": [{"location": "uploads/log.csv", "outcomes": {"rejected": ["Code 7"]}}],
    }
    assert not tab.has("button", SAVE)


def test_a_choice_on_screen_is_offered_for_saving_and_holds_on_other_pages():
    own_words().write_csv("log.csv")
    tab = Tab.on("log.csv").open("sources").set("selectbox", "Meaning of answer 1", "rejected").run()
    assert "Not saved yet" in tab.text
    assert "Decisions 240 Approval rate 85%" in tab.open().text
    assert "“Code 7” (35)" in tab.open("sources").press("Discard").text
    assert not tab.has("button", SAVE)


def test_settings_that_nobody_touched_are_no_change():
    log_rows().write_csv("log.csv")
    Path("oversight.toml").write_text(
        "[[sources]]\nlocation = 'log.csv'\ntimezone = 'Asia/Tokyo'\nencoding = 'latin-1'\n"
        "columns = { requester = '', record_id = 'request_id' }\noutcomes = { edited = [], rejected = ['b', 'a'] }"
    )
    assert "Not saved yet" not in Tab.on().open("sources").text


def test_a_choice_that_stops_the_read_saves_nothing_and_can_be_taken_back():
    tab = uploaded("log.csv", log_rows()).set("selectbox", "Encoding", "utf-16")
    tab.set("selectbox", "When it was decided", "gate").press(SAVE)
    assert ("Nothing was saved" in tab.text, Path("oversight.toml").exists()) == (True, False)
    assert "Saved to" in tab.set("selectbox", "When it was decided", "decided_at").run().press(SAVE).text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_next_months_file_gets_every_answer_but_the_encoding(encoding):
    tab = uploaded("march.csv", untidy_export()).set("selectbox", "Encoding", "cp1252").press(READ)
    tab.set("selectbox", "Date order", "day-first").press(READ)
    tab.set("selectbox", "Meaning of answer 1", "rejected").press(SAVE)
    uploaded("april.csv", untidy_export(4, encoding)).press(SAVE)
    answers = {"outcomes": {"rejected": ["zurück an Absender"]}, "date_order": "day-first"}
    assert saved()["sources"][1] == {"location": "uploads/april.csv", **answers}
    assert Tab.on().widget("selectbox", "Approver").options == ["Ana", "Jörg", "Zoë"]


@pytest.mark.parametrize(
    ("dress", "is_alike"),
    [
        (lambda rows: rows.with_columns(region=pl.lit("North")), True),
        (lambda rows: rows.select(reversed(rows.columns)), True),
        (lambda rows: rows.drop("opened_at").rename({"gate": "Gate"}), True),
        (lambda rows: rows.select("outcome", by="approver", when="decided_at"), False),
    ],
    ids=["gains a column", "swaps columns", "loses a column", "another system"],
)
def test_answers_pass_to_an_export_with_much_the_same_fields(dress, is_alike):
    uploaded("march.csv", own_words()).set("selectbox", "Meaning of answer 1", "rejected").press(SAVE)
    april = uploaded("april.csv", dress(own_words("2026-04-02T09:00:07")))
    assert ("used again" in april.text, "were not understood" in april.text) == (is_alike, not is_alike)


def test_answers_pass_on_even_when_the_dashboard_was_started_on_the_sample():
    uploaded("march.csv", own_words()).set("selectbox", "Meaning of answer 1", "rejected").press(SAVE)
    tab = Tab.on(sample=True).open("sources").upload("april.csv", own_words("2026-04-02T09:00:07").write_csv().encode())
    assert "april.csv Read" in tab.text
    assert "no source named and no --sample" in tab.press(SAVE).text


def test_a_chosen_column_that_has_gone_is_asked_about():
    march = uploaded("march.csv", log_rows().rename({"approver": "x1"}))
    march.set("selectbox", "Approver", "x1").press(SAVE)
    april = uploaded("april.csv", log_rows(start="2026-04-02T09:00:07").rename({"approver": "x2"}))
    assert 'april.csv has no field "x1"' in april.text
    assert "april.csv Read" in april.set("selectbox", "Approver", "x2").press(READ).text


@pytest.mark.parametrize("order", [1, -1])
def test_a_database_is_read_only_with_its_wal_file_and_saved_with_it(tmp_path_factory, order):
    first, second = list(checkpointer_in_use(tmp_path_factory.mktemp("agent")).items())[::order]
    tab = uploaded(*first)
    assert f"{second[0]}" in tab.text
    assert "Simulated sample data" in tab.text
    assert "30 used" in tab.upload(*second).text
    tab.press(SAVE)
    assert "30 records read" in Tab.on().text


def test_a_database_with_no_wal_file_is_read_once_the_visitor_says_so(tmp_path_factory):
    files = checkpointer_in_use(tmp_path_factory.mktemp("agent"))
    tab = uploaded("agent.sqlite", files["agent.sqlite"])
    assert "agent.sqlite-wal is damaged" in tab.upload("agent.sqlite-wal", b"not a log").text
    assert "10 used" in tab.press("There is no such file").text


def test_sheets_are_named_and_chosen_and_a_new_sheet_is_never_left_out_unseen():
    tests = log_rows(30, ["Tester"], start="2026-02-02T09:00:07")
    tab = uploaded("march.xlsx", workbook(Live=log_rows(), Tests=tests))
    assert "march.xlsx Check it" in tab.text
    assert '"Live" (240), "Tests" (30)' in tab.text
    assert "oversight.toml" not in tab.text
    assert "march.xlsx Read" in tab.set("multiselect", "Sheets to read", ["Live"]).press(SAVE).text
    assert saved()["sources"][0]["sheet"] == ["Live"]

    april, may = (log_rows(100, start=f"2026-0{month}-02T09:00:07") for month in (4, 5))
    assert "“Live” (100), “Tests” (none)" in uploaded("april.xlsx", workbook(Live=april, Tests=tests)).text
    assert "may.xlsx Check it" in uploaded("may.xlsx", workbook(Live=april, May=may, Tests=tests)).text


def test_a_wrongly_recognised_column_can_be_switched_off():
    tab = uploaded("log.csv", log_rows().with_columns(requested_by=pl.lit("Ana")))
    assert "Approved by its own requester" in tab.open().text
    tab.open("sources").set("selectbox", "Who asked", "").press(SAVE)
    assert saved()["sources"][0]["columns"] == {"requester": ""}
    assert "Approved by its own requester" not in tab.open().text


@pytest.mark.parametrize("answer", ["Changed", ""])
def test_a_guess_that_the_reader_would_not_make_is_asked_once(answer):
    tab = uploaded("log.csv", log_rows().with_columns(Changed=pl.int_range(pl.len()) % 7 == 1))
    assert "so it was not taken for “Whether it was edited”. Choose below" in tab.text
    assert "log.csv Read" in tab.set("selectbox", "Whether it was edited", answer).press(SAVE).text
    assert f"Approval rate {71 if answer else 85}%" in tab.open().text


def test_a_date_and_its_time_of_day_can_be_chosen_from_any_two_fields():
    requested, decided = pl.col("requested_at"), pl.col("decided_at")
    rows = log_rows().select(
        "gate", "approver", "outcome", requested, x1=decided.str.slice(11, 8), x2=decided.str.head(10)
    )
    tab = uploaded("log.csv", rows).set("selectbox", "When it was decided", "x2")
    tab.set("selectbox", "Time of day it was decided, if in its own field", "x1").press(SAVE)
    assert saved()["sources"][0]["columns"] == {"decided_at": "x2 + x1"}
    assert not tab.has("button", SAVE)
    assert "Median wait 10 min" in tab.open().text


def test_the_roster_gets_the_questions_that_a_source_gets():
    tab = uploaded("log.csv", log_rows(approvers=["Jörg", "Ana"]))
    tab.upload("people.csv", PEOPLE.encode("cp1252"), "Or upload a roster")
    tab.set("selectbox", "Encoding of the roster", "cp1252").run()
    assert "Which do your records use? Choose below" in tab.text
    tab.set("selectbox", "The approver, as your records name them", "Email").run()
    tab.set("selectbox", "Date order of the roster", "day-first").run()
    assert "It lacks 2 of the 2 approvers in your records." in tab.text
    assert "people.csv Read" in tab.set("selectbox", "The approver, as your records name them", "Name").press(SAVE).text
    answers = {"columns": {"approver": "Name"}, "date_order": "day-first", "encoding": "cp1252"}
    assert saved()["roster_format"] == answers

    tab.upload("people.csv", PEOPLE.replace("01/02", "13/02").encode(), "Or upload a roster").press(SAVE)
    assert saved()["roster_format"] == {"columns": {"approver": "Name"}}
    tab.set("selectbox", "Roster", "\0").run().press(SAVE)
    assert list(saved()) == ["sources"]


def test_a_shared_dashboard_offers_no_other_column_of_its_roster():
    log_rows().write_csv("log.csv")
    Path("people.csv").write_text("approver,role,Salary\nAna,finance,90000\n")
    Path("oversight.toml").write_text("roster = 'people.csv'")
    tab = Tab.on("log.csv", user_header="X-Forwarded-User", user="dana").open("sources")
    assert ("It lacks 2 of the 3 approvers" in tab.text, tab.has("selectbox", "Their team")) == (True, False)


def test_a_roster_that_only_needs_a_choice_does_not_stop_the_dashboard(oversight, monkeypatch):
    monkeypatch.setattr("oversight_health.dashboard.server.serving.serve", lambda *_: None)
    log_rows().write_csv("log.csv")
    Path("people.csv").write_text(PEOPLE, encoding="utf-8")
    Path("oversight.toml").write_text("roster = 'people.csv'")
    result = oversight("dashboard", "log.csv", "--port", free_port())
    assert (result.exit_code, "Sources page" in result.stderr) == (0, True)
