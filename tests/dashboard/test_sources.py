import gc
import json
import os
import shutil
import sqlite3
from contextlib import closing
from importlib.resources import files
from pathlib import Path
from unittest import mock

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from sqlalchemy import create_engine, make_url, text

from oversight_health.dashboard.state.dataset import Launch, Served
from tests.support.dashboard import Tab, log_rows, untidy_export


def mapped(tab):
    """Upload the untidy export, and answer each question that it raises."""
    tab.open("sources").upload("freigaben.csv", untidy_export())
    tab.set("selectbox", "Encoding", "cp1252").press("Read it this way")
    tab.set("selectbox", "Date order", "day-first").press("Read it this way")
    assert "“zurück an Absender” (20)" in tab.text
    return tab.set("selectbox", "Meaning of answer 1", "rejected").press("Read it this way")


def summary_by_check(oversight, *arguments):
    summary = json.loads(oversight("check", "--format", "json", *arguments).stdout)["periods"][0]["summary"]
    return summary["decisions"], round(summary["approval_rate"], 3)


def test_saved_choices_serve_the_command_line_and_next_months_upload(oversight, tmp_path):
    (tmp_path / "oversight.toml").write_text('# Ask Dana first.\ntimezone = "UTC"  # head office\n')
    tab = mapped(Tab.on())
    tab.set("selectbox", "Time zone", "Europe/Berlin").press("Save to settings")

    saved = (tmp_path / "oversight.toml").read_text(encoding="utf-8")
    assert saved.startswith('# Ask Dana first.\ntimezone = "Europe/Berlin"  # head office\n')
    assert 'location = "uploads/freigaben.csv"' in saved
    assert summary_by_check(oversight) == (120, 0.833)
    assert "Simulated" not in tab.open().text

    next_month = Tab.on().open("sources").upload("freigaben.csv", untidy_export(month=4))
    next_month.set("selectbox", "Encoding", "cp1252").press("Read it this way")
    assert "has the fields of freigaben.csv, so your answers for that were used again." in next_month.text
    assert "April 2026" in next_month.open().text
    assert "Decisions 120 Approval rate 83%" in next_month.text
    next_month.open("sources").press("Save to settings")
    assert summary_by_check(oversight, "--period", "all") == (240, 0.833)


def test_one_button_adds_an_upload_to_the_history_once(oversight):
    tab = mapped(Tab.on())
    assert "Source New Already known Changed freigaben.csv 120 0 0" in tab.text
    assert "Added 120 records to oversight-history.sqlite" in tab.press("Add to history").text
    assert ("already holds all" in tab.text, tab.has("button", "Add to history")) == (True, False)
    assert summary_by_check(oversight) == (120, 0.833)
    assert "Decisions 120 " in tab.open("sources").press("Discard").open().text


def test_an_upload_is_seen_by_nobody_else_and_goes_with_its_visitor(sample):
    uploader = Tab(sample).open("sources").upload("mine.csv", log_rows(approvers=["Secret Sam"]).write_csv().encode())
    assert "Secret Sam" in uploader.open("approver").text
    assert "Simulated" not in uploader.text
    other = Tab(sample)
    assert "Secret Sam" not in other.open("approver").text
    assert "mine.csv" not in other.open("sources").text

    folder = uploader.app.session_state["visit"].folder
    assert list(folder.rglob("mine.csv"))
    del uploader
    gc.collect()
    assert not folder.exists()


def test_an_upload_that_cannot_be_read_says_why_and_can_be_removed(sample):
    tab = Tab(sample).open("sources").upload("../../photo.png", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + bytes(range(256)))
    assert "photo.png Cannot be read" in tab.text
    assert tab.widget("button", "Save to settings").disabled
    assert "Put it right on the Sources page" in tab.open().text
    assert "Simulated sample data" in tab.open("sources").press("Remove").text


def test_a_named_source_that_needs_a_column_is_mended_and_saved(oversight, tmp_path):
    rows = log_rows().with_columns(x7=log_rows()["outcome"].replace({"approved": "A1", "rejected": "B2"}))
    rows.drop("outcome").write_csv(tmp_path / "log.csv")
    tab = Tab.on("log.csv").open("sources").set("selectbox", "Outcome", "x7").press("Read it this way")
    tab.set("selectbox", "Meaning of answer 1", "approved").set("selectbox", "Meaning of answer 2", "rejected")
    tab.press("Read it this way").press("Save to settings")
    assert summary_by_check(oversight, "log.csv") == (240, 0.854)
    assert "Decisions 240 " in tab.open().text


def test_a_table_read_without_its_approver_asks_for_the_field(tmp_path):
    log_rows().rename({"approver": "Geprüft von"}).write_csv(tmp_path / "log.csv")
    tab = Tab.on("log.csv").open("sources")
    assert "log.csv Check it" in tab.text
    assert "No field was recognised for “Approver”" in tab.text
    assert "log.csv Read" in tab.set("selectbox", "Approver", "Geprüft von").press("Read it this way").text


def test_a_saved_source_can_be_removed_and_its_file_stays(tmp_path):
    log_rows().write_csv(tmp_path / "wrong.csv")
    log_rows(100, start="2026-04-02T09:00:07").write_csv(tmp_path / "right.csv")
    kept = '# Ask Dana first.\n[[sources]]\nlocation = "right.csv"\n'
    (tmp_path / "oversight.toml").write_text(f'{kept}[[sources]]\nlocation = "wrong.csv"\n')
    tab = Tab.on().open("sources").press("Remove from settings")
    assert "100 records read" in tab.text
    assert (tmp_path / "oversight.toml").read_text() == kept
    assert (tmp_path / "wrong.csv").exists()
    assert "Simulated sample data" in tab.press("Remove from settings").text


def test_an_uploaded_roster_gives_teams_and_is_saved(tmp_path):
    log_rows().write_csv(tmp_path / "log.csv")
    tab = Tab.on("log.csv").open("sources")
    tab.widget("file_uploader", "Or upload a roster").upload("people.csv", b"approver,role,team\nAna,finance,Ledger\n")
    assert "The roster names 1 person." in tab.run().text
    tab.press("Save to settings")
    assert 'roster = "uploads/people.csv"' in (tmp_path / "oversight.toml").read_text()
    assert Tab.on().widget("selectbox", "Team").options == ["Ledger"]


def test_a_typed_path_reads_a_checkpointer_and_leaves_it_unchanged(sample, tmp_path):
    database = Path(shutil.copy(files("oversight_health.sample_data") / "it-agent.sqlite", tmp_path))
    before = database.read_bytes()
    tab = Tab(sample).open("sources").set("text_input", "Path or URL", f'"{database}"').press("Read it")
    assert "it-agent.sqlite Read LangGraph checkpoints" in tab.text
    assert database.read_bytes() == before


def test_a_database_with_no_likely_table_offers_its_tables(sample, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.execute("create table orders (id integer)")
    tab = Tab(sample).open("sources").set("text_input", "Path or URL", "shop.db").press("Read it")
    assert tab.widget("selectbox", "Table").options == ["Choose one", "orders"]


def test_a_typed_password_is_neither_shown_nor_saved(postgres_url, tmp_path):
    engine = create_engine(postgres_url)
    with engine.begin() as connection:
        connection.execute(text("create table approvals (approver text, outcome text, decided_at timestamptz)"))
        connection.execute(text("insert into approvals values ('Ana', 'approved', '2026-03-02 09:00:07Z')"))
    engine.dispose()
    password = make_url(postgres_url).password
    wrong = make_url(postgres_url).set(password="wrong-Hunter2").render_as_string(hide_password=False)

    tab = Tab.on().open("sources").set("text_input", "Path or URL", wrong).press("Read it")
    assert "Cannot be read" in tab.text
    assert "Hunter2" not in tab.html
    with mock.patch.dict(os.environ):
        tab.press("Remove").set("text_input", "Path or URL", postgres_url).press("Read it").press("Save to settings")
    assert "The password was not saved" in tab.text
    assert "1 row read" in tab.text
    saved = (tmp_path / "oversight.toml").read_text()
    assert 'location = "${OVERSIGHT_' in saved
    assert password not in saved + tab.html


def test_a_shared_dashboard_opens_no_location_and_saves_nothing(tmp_path):
    log_rows().write_csv(tmp_path / "log.csv")
    (tmp_path / "payroll.csv").write_text("approver,role\n")
    tab = Tab(Served(Launch(("log.csv",), user_header="X-Forwarded-User")), user="dana@example.com").open("sources")
    assert not tab.has("text_input", "Path or URL")
    assert not tab.has("button", "Read it this way")
    assert not tab.has("button", "Remove from settings")
    assert tab.widget("selectbox", "Roster").options == ["No roster"]

    mapped(tab)
    assert not tab.has("button", "Save to settings")
    assert not tab.has("button", "Add to history")
    assert not tab.open("thresholds").has("button", "Save thresholds")
    assert "Reviews are of the shared data" in tab.open().text
    assert sorted(path.name for path in tmp_path.iterdir()) == ["log.csv", "payroll.csv"]


def test_a_mistyped_url_is_not_repeated(sample):
    tab = Tab(sample).open("sources")
    for typed in ("postgresql:/reader:Hunter2@localhost/agents", "host=localhost password=Hunter2"):
        assert "There is no such file or folder" in tab.set("text_input", "Path or URL", typed).press("Read it").text
        assert "Hunter2" not in tab.html
        assert "What was read" in tab.text


def test_an_upload_to_a_shared_sample_does_not_reveal_the_working_folders_sources(tmp_path):
    log_rows(approvers=["Private Pat"]).write_csv(tmp_path / "log.csv")
    (tmp_path / "oversight.toml").write_text('[[sources]]\nlocation = "log.csv"\n')
    tab = Tab.on(sample=True, user_header="X-Forwarded-User", user="dana").open("sources")
    tab.upload("mine.csv", log_rows(start="2026-04-02T09:00:07").write_csv().encode())
    assert tab.open().widget("selectbox", "Approver").options == ["Ana", "Ben", "Cai"]


def test_a_refresh_that_fails_says_so_and_keeps_what_was_read(tmp_path):
    log_rows().write_csv(tmp_path / "log.csv")
    tab = Tab.on("log.csv")
    (tmp_path / "log.csv").unlink()
    assert "What was read earlier is still shown" in tab.press("Refresh").text
    assert "Decisions 240 " in tab.text


def test_static_pauses_are_counted_once_they_are_chosen(tmp_path):
    graph = StateGraph(dict).add_node("plan", lambda state: state).add_node("pay", lambda state: state)
    graph.add_edge(START, "plan").add_edge("plan", "pay")
    with SqliteSaver.from_conn_string(str(tmp_path / "agent.sqlite")) as saver:
        agent = graph.compile(saver, interrupt_before=["pay"])
        for thread in "abc":
            for given in ({"amount": 5}, None):
                agent.invoke(given, {"configurable": {"thread_id": thread}})
    tab = Tab.on("agent.sqlite").open("sources")
    assert "seem to be static pauses" in tab.text
    tab.set("multiselect", "Static pauses to count as gates", ["pay"]).press("Read it this way")
    assert "Decisions 3 Approval rate not known" in tab.open().text
