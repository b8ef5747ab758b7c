"""The Tools page and a thread's timeline: on the sample, and on a real agent whose settings can be saved."""

import json
import re

import pytest
from langchain.agents import create_agent
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.sqlite import SqliteSaver
from playwright.sync_api import expect

from oversight_health.dashboard.state.dataset import Launch, Served
from oversight_health.evidence.privacy.pseudonyms import KEY_VARIABLE
from oversight_health.settings import load_settings
from oversight_health.workspace_edits.drafts import with_settings
from tests.support.conversations import Playback, calling
from tests.support.dashboard import PAGES, Tab, log_rows, serving
from tests.support.pages import go, press, settled, visiting

ODD = '<img src="x"> **wipe**.v2'
SETTINGS = """\
# Agreed with the audit committee.
[[sources]]
location = "agent.sqlite"

[gates.look_up]  # only reads
reversibility = "reversible"
"""
SWAPPED, REPLAYED, REPEATING = "case-10026", "case-10020", "case-10149"


@pytest.fixture
def settings(tmp_path):
    """Of an agent with no gate at all."""
    names = ("look_up", "delete_user", ODD)
    tools = [StructuredTool.from_function(lambda: "Done.", name=name, description=name) for name in names]
    with SqliteSaver.from_conn_string(str(tmp_path / "agent.sqlite")) as saver:
        agent = create_agent(Playback(replies=[calling((name, {})) for name in names]), tools, checkpointer=saver)
        agent.invoke({"messages": ["Hello"]}, {"configurable": {"thread_id": "<b>one</b>"}})
    (tmp_path / "oversight.toml").write_text(SETTINGS)
    return tmp_path / "oversight.toml"


def answer(tab, place, reversibility):
    """Unsorted tools come first, and of those the ones whose names prompt the question."""
    tab.app.segmented_control[place].set_value(reversibility)
    return tab


def test_the_page_has_the_headline_its_limits_every_tool_and_both_charts(sample):
    tab = Tab(sample).open("tools", period="2026-05")
    assert re.search(r"Alert May 2026 (\d+) of \d+ irreversible .* Of the others, 8 ran with nobody asked", tab.text)
    assert "support-desk shows no actions around" in tab.text
    assert "order_equipment Cannot be undone 8 0% 0 8" in tab.text
    assert "Searches kept finding nothing 1 0 1" in tab.text
    assert "steps go wrong independently" in tab.text
    by_month, by_length = tab.charts
    assert {bar["name"]: bar["y"] for bar in by_month["data"]}["Without approval"] == [0, 0, 1, 2, 8, 1]
    assert [trace.get("name") for trace in by_length["data"]][1:] == ["Predicted", "Observed"]
    assert re.search("Alert June 2026 23 of 24 .* A refused action ran anyway", tab.open("tools").text)


def test_the_overview_says_when_its_count_of_actions_is_of_only_some(sample, settings):
    caveat = "Only some of the agent's actions can be seen."
    assert f"23 of 24 irreversible actions had a person's approval. {caveat}" in Tab(sample).open().text
    whole = Tab.on(config=settings).open().text
    assert "Of 3 actions" in whole
    assert caveat not in whole


def test_a_log_alone_says_that_it_shows_no_action_and_earns_no_green(tmp_path):
    log_rows().with_columns(thread_id="request_id").write_csv(tmp_path / "log.csv")
    tab = Tab.on(tmp_path / "log.csv").open("tools")
    assert "Not enough data March 2026 No action can be seen" in tab.text
    assert (tab.charts, "clear" in re.findall(r'class="\w+ (\w+)', tab.html)) == ([], False)
    assert "No tool call can be seen in this thread" in tab.open("tools", thread="2026-03-1").text
    assert "no such thread" in tab.open("tools", thread="nothing").text


def test_a_name_prompts_the_question_and_an_answer_changes_the_verdict_until_it_is_taken_back(settings):
    tab = Tab.on().open("tools")
    assert "delete_user Its name suggests a lasting effect" in tab.text
    assert [it.value for it in tab.app.segmented_control] == [None, None, "reversible"]
    assert "Say so under “Sort the tools”" in tab.text
    assert ("<h2>Sort the tools</h2>" in tab.html, "Tools page" in tab.text) == (True, False)
    assert "No answer was changed" in tab.press("Save the answers").text

    answer(tab, 1, "irreversible").press("Save the answers")
    assert settings.read_text() == SETTINGS + '\n[gates.delete_user]\nreversibility = "irreversible"\n'
    assert "0 of 1 irreversible action had a person's approval" in tab.text
    assert "An irreversible action ran with no approval" in tab.open().text
    for page in PAGES:
        assert "no approval records yet" not in tab.open(page).text

    answer(tab.open("tools"), 1, None).press("Save the answers")
    assert load_settings(settings).gate("delete_user").reversibility is None
    assert "ran with no approval: " not in tab.text
    assert [it.value for it in tab.app.segmented_control] == [None, None, "reversible"]


def test_adding_to_the_history_counts_the_actions(settings):
    tab = Tab.on().open("sources")
    assert "New actions" in tab.text
    assert "Added 0 records and 3 actions to" in tab.press("Add to history").text


def test_saving_keeps_what_another_tab_and_an_editor_saved_meanwhile(settings):
    served = Served(Launch())
    one, other = (Tab(served).open("tools") for _ in range(2))
    answer(other, 1, "irreversible").press("Save the answers")
    settings.write_text(settings.read_text().replace('"reversible"', '"costly"  # by hand'))
    answer(one, 0, "reversible").press("Save the answers")
    saved = {name: gate.reversibility for name, gate in load_settings(settings).gates.items()}
    assert saved == {"look_up": "costly", "delete_user": "irreversible", ODD: "reversible"}
    assert re.findall("# .*", settings.read_text())[1:] == ["# only reads", "# by hand"]


def test_an_answer_outlasts_a_settings_file_that_cannot_be_read(settings):
    tab = Tab.on().open("tools")
    settings.write_text("[gates")
    assert "is not valid TOML" in answer(tab, 1, "costly").press("Save the answers").text
    assert (settings.read_text(), tab.app.segmented_control[1].value) == ("[gates", "costly")


def test_a_shared_dashboard_gives_a_reviewer_the_lines_and_a_viewer_no_form(settings):
    served = Served(Launch(user_header="X-Forwarded-User"))
    tab = answer(Tab(served, "dana").open("tools"), 1, "costly").press("Show the lines for the settings")
    assert '[gates.delete_user] reversibility = "costly"' in tab.text
    assert settings.read_text() == SETTINGS
    assert not Tab(served, "vic", role="viewer").open("tools").app.segmented_control


def test_a_timeline_marks_the_run_that_failed_a_control(sample):
    tab = Tab(sample)
    runs = re.findall("Tool call order_equipment (Ran|One approval)", tab.open("tools", thread=REPLAYED).text)
    assert runs == ["Ran", "One approval"]
    story = "call read_ticket .* Approval asked for .* Edited .* call pay_expense .* the tool order_equipment pay_exp"
    assert re.search(story, tab.open("tools", thread=SWAPPED).text)
    assert "Symptom Reached nobody The user kept repeating" in tab.open("tools", thread=REPEATING).text
    refused = sample.dataset.monthly.records.filter(gate="delete_customer_data", outcome="rejected", executed=True)
    assert "A refused action ran anyway" in tab.open("tools", thread=refused["thread_id"].item()).text


@pytest.mark.parametrize(("role", "people"), [("viewer", None), ("manager", None), ("reviewer", "teams")])
def test_a_timeline_is_closed_to_whoever_may_not_see_every_record(role, people):
    served = Served(Launch(sample=True, as_of="2026-07-15", user_header="X-Forwarded-User"))
    april = served.dataset.monthly.verdicts["2026-04"]
    change = next(it for it in april.findings if it.kind == "arguments_changed")
    if people:
        served.dataset = type(served.dataset)(with_settings(served.dataset.workspace, people=people), "2026-07-15")
    tab, sent = Tab(served, "someone", role=role), ""
    for query in ({}, {"finding": change.id}, {"thread": SWAPPED}):
        sent += tab.open("tools", period="2026-04", **query).html + json.dumps(tab.charts)
    assert "only for those who may see every record" in tab.text
    assert re.findall("thread=|IT-4410|Sofia|Henrik|Chaudhry", sent) == []


def test_a_viewer_reads_the_same_headline_and_reasons(sample):
    acted = sample.dataset.monthly.verdicts["2026-04"].actions
    assert acted.notes[0] == "Of the others, 2 ran changed or again after an approval."
    served = Served(Launch(sample=True, as_of="2026-07-15", user_header="X-Forwarded-User"))
    tab = Tab(served, "vic", role="viewer").open("tools", period="2026-04")
    assert f"{acted.headline} {acted.notes[0]}" in tab.text


def test_pseudonyms_hide_a_threads_id_approver_and_arguments(monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "a key that is long enough for the test")
    tab = Tab(Served(Launch(sample=True, pseudonymise=True, as_of="2026-07-15"))).open("tools", period="2026-04")
    sent = tab.html
    for thread in set(re.findall(r'thread=([\w-]+)"', sent)):
        sent += tab.open("tools", thread=thread).html
    assert "Approval asked for" in sent
    assert re.findall(r"case-\d|IT-\d{4}|quantity|Sofia|Henrik|Chaudhry", sent) == []


def test_in_a_browser_a_tool_is_sorted_and_its_finding_opens_as_a_timeline(chromium, settings):
    with serving(settings.parent) as port, visiting(chromium, port) as page:
        go(page, "Tools")
        page.get_by_text("Cannot be undone").first.click()
        press(page, "Save the answers", "0 of 1 irreversible action")
        assert load_settings(settings).gate(ODD).reversibility == "irreversible"
        page.get_by_role("link", name="See the thread").click()
        settled(page, "Thread <b>one</b>")
        expect(page.locator(".timeline li.alert")).to_contain_text(ODD)
        expect(page.get_by_test_id("stMain").locator("img, b")).to_have_count(0)


def test_on_a_phone_a_symptom_a_change_and_a_record_each_lead_to_a_timeline(chromium, tmp_path):
    with serving(tmp_path, "--sample") as port, visiting(chromium, port, "tools?period=2026-Q2") as page:
        page.set_viewport_size({"width": 390, "height": 844})
        page.reload()
        settled(page, "Reliability by length")
        assert page.get_by_test_id("stMain").evaluate("main => main.scrollWidth <= main.clientWidth")
        page.get_by_role("link", name=REPEATING).click()
        settled(page, "The user asked")
        page.go_back()
        settled(page, "Reliability by length")
        page.get_by_role("link", name=SWAPPED).first.click()
        settled(page, f"Thread {SWAPPED}")
        page.get_by_role("link", name="Answer").click()
        page.get_by_role("dialog").get_by_role("link", name="See its timeline").click()
        settled(page, f"Thread {SWAPPED}")
        expect(page.get_by_role("dialog")).to_have_count(0)
        expect(page.get_by_role("row", name="the tool")).to_contain_text("pay_expense")
