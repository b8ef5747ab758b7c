import json
import re
from html import unescape
from urllib.parse import parse_qsl, urlsplit

import polars as pl
import pytest

from oversight_health.analytics.findings import STATUS_WORDS
from oversight_health.analytics.gates.tells import TELLS
from oversight_health.analytics.presentation.record_search import Search
from oversight_health.analytics.wording import counted, duration, percent
from oversight_health.dashboard.state.dataset import Launch, Served
from oversight_health.workspace import Workspace
from tests.support.dashboard import PAGES, Tab, log_rows

AWKWARD_LOGS = {
    "no records": (log_rows().clear(), "hold no approval records yet"),
    "one record": (log_rows(1), "There is not enough evidence"),
    "no approver names": (log_rows().drop("approver"), "No decision says who made it"),
    "few approver names": (
        log_rows().with_columns(approver=pl.when(pl.int_range(pl.len()) < 60).then("approver")),
        "Only 60 of 240 answers say who gave them",
    ),
    "no times but dates": (
        log_rows().drop("requested_at", "opened_at").with_columns(pl.col("decided_at").str.head(10)),
        "times were saved to the minute or the day",
    ),
    "nothing decided": (
        log_rows().drop("approver", "opened_at", "decided_at").with_columns(outcome=pl.lit("pending")),
        "No person made a decision",
    ),
    "500 approvers": (log_rows(3000, [f"Person {number}" for number in range(500)]), "1 to 25 of 500"),
}


@pytest.mark.parametrize("case", AWKWARD_LOGS)
def test_every_page_is_drawn_on_awkward_records(case, tmp_path):
    rows, explanation = AWKWARD_LOGS[case]
    rows.write_csv(tmp_path / "log.csv")
    tab = Tab.on("log.csv")
    chosen = {name: rows[name][0] for name in ("gate", "approver") if name in rows.columns and rows.height}
    views = [*((page, {}) for page in PAGES), ("gates", chosen), ("approver", chosen), ("trends", {"by": "week"})]
    views += [("workload", {"charts": group}) for group in ("shares", "care")]
    texts = [tab.open(page, **query).text for page, query in views]
    assert any(explanation in text for text in texts)
    assert not [text for text in texts if re.search(r"\b(None(?! (of|was))|nan|null)\b", text)]


def test_a_log_with_no_time_column_leads_from_every_page_to_the_choice_of_one(tmp_path):
    log_rows().select("gate", "approver", "outcome").write_csv(tmp_path / "log.csv")
    tab = Tab.on("log.csv")
    for page in PAGES:
        assert "recognised as the time" in tab.open(page).text
    assert tab.open("sources").has("selectbox", "When it was decided")


@pytest.mark.parametrize(
    "query",
    [
        {"period": "2019-01"},
        {"period": "2026-Q2", "team": "Support"},
        {"period": "all", "source": "it-agent"},
        {"period": "2026-01", "gate": "send_customer_email", "approver": "Henrik Aalto"},
    ],
    ids=str,
)
def test_every_page_is_drawn_under_any_period_and_filters_and_marks_the_sample(sample, query):
    tab = Tab(sample)
    for page in PAGES:
        assert "Simulated sample data" in tab.open(page, **query).text


@pytest.mark.parametrize("period", ["2026-02", "2026-06", "2026-Q2", "2026-05-04..2026-05-17"])
def test_the_figures_are_those_of_the_check_command(sample, oversight, period):
    printed = oversight("check", "--sample", "--as-of", "2026-07-15", "--period", period, "--format", "json")
    (checked,) = json.loads(printed.stdout)["periods"]
    tab, summary = Tab(sample), checked["summary"]

    overview = tab.open(period=period).text
    assert f"{STATUS_WORDS[checked['status']]} {checked['headline']}" in overview
    assert f"Decisions {summary['decisions']:,} Approval rate {percent(summary['approval_rate'])}" in overview
    assert f"{duration(summary['median_wait_seconds'])} Top approver's share " in overview
    for name, tell in checked["queue"]["tells"].items():
        assert f"{TELLS[name].title} {TELLS[name].format(tell['value'])}" in overview
    leads = [
        finding for finding in checked["findings"] if finding["cause"] == finding["id"] and finding["record_count"]
    ]
    for finding in leads[:10]:
        assert f"See {counted(finding['record_count'], 'record')}" in overview

    gates = tab.open("gates", period=period).text
    for gate in checked["gates"]:
        figures = f"{gate['decisions']:,} {percent(gate['approval_rate'])}"
        assert re.search(f"{gate['gate']} [^_]*{STATUS_WORDS[gate['status']]} {figures}", gates)
    people = tab.open("approver", period=period).text
    for person in checked["approvers"]:
        status = STATUS_WORDS[person["status"]]
        shown = rf"({status}|Control failed .{{0,120}}? Rubber-stamping: {status}\.)( in \w+ 2026)?"
        assert re.search(f"{person['approver']} {shown} {person['decisions']:,} ", people)


def test_the_trend_charts_draw_each_months_value_and_threshold(sample, oversight):
    printed = oversight("check", "--sample", "--as-of", "2026-07-15", "--by", "month", "--format", "json")
    months = json.loads(printed.stdout)["periods"]
    for name, chart in zip(TELLS, Tab(sample).open("trends").charts, strict=False):
        *_, threshold, values, watches, _alerts = chart["data"]
        tells = [month["queue"]["tells"][name] for month in months]
        assert values["y"] == pytest.approx([tell["value"] for tell in tells], abs=1e-5)
        assert threshold["y"][::2] == pytest.approx([tell["threshold"] for tell in tells], abs=1e-5)
        assert watches["x"] == [place for place, tell in enumerate(tells) if tell["status"] == "watch"]


@pytest.mark.parametrize(("page", "query"), [("", {}), ("controls", {}), ("gates", {"gate": "issue_refund"})])
def test_a_count_that_is_a_link_leads_to_that_many_records(sample, page, query):
    tab = Tab(sample).open(page, team="Support", **query)
    links = re.findall(r'href="(\./records[^"]*)"[^>]*>(?:See )?([\d,]+)(?: of [\d,]+)?(?: records?)?</a>', tab.html)
    assert len(links) >= 4
    for address, count in links:
        shown = tab.open("records", **dict(parse_qsl(urlsplit(unescape(address)).query))).text
        assert (f" {count} record" if count != "0" else "No record matches") in shown.partition("Records")[2]


def test_a_filter_hides_people_and_changes_no_verdict(sample):
    tab = Tab(sample)
    everyone = tab.open("workload").text
    assert "Yuki Tanabe" in everyone
    narrowed = tab.open("workload", gate="send_customer_email", team="Support").text
    assert "Yuki Tanabe" not in narrowed
    rows = re.findall(r"[A-Z]\w+ [A-Z]\w+ Support .*? \d+%", narrowed)
    assert rows
    assert all(row in everyone for row in rows)

    overview = tab.open(approver="yuki  TANABE").text
    assert "Approvals in June 2026 need action" in overview
    assert "not narrowed by the approver filter" in overview
    assert "Now, unfiltered" in overview
    assert "Marta Lindgren" not in overview.partition("As of 15 Jul 2026")[2] != ""


@pytest.mark.parametrize(
    ("people", "wanted", "shown"),
    [
        (["Li Nan", "Lin An"], "lin  AN", "Lin An, March 2026"),
        (["Li Nan", "Lin An"], "li nan", "Li Nan, March 2026"),
        (["Li Nan", "Lin An"], "linan", 'no approver called "linan"'),
        (["Li Nan", "Ben"], "Lin An", 'no approver called "Lin An"'),
        (["Li Nan", "Lin An"], "LiNan", "Li Nan, March 2026"),
    ],
)
def test_the_approver_filter_never_takes_one_person_for_another(tmp_path, people, wanted, shown):
    log_rows(approvers=people).write_csv(tmp_path / "log.csv")
    assert shown in Tab.on("log.csv").open("approver", approver=wanted).text


def test_the_records_behind_a_finding_on_a_person_point_to_its_innocent_explanations(sample):
    tab = Tab(sample).open("approver", approver="Marta Lindgren")
    finding = re.search(r"finding=(rubber_stamping-\w+)", tab.html)[1]
    assert "innocent explanation: see the person's page" in tab.open("records", finding=finding).text


def test_a_period_or_filter_that_cannot_be_used_is_dropped_aloud(sample):
    text = Tab(sample).open(period="last tuesday", gate="no_such_gate").text
    assert '"last tuesday" is not a period' in text
    assert 'no gate called "no_such_gate"' in text
    assert "June 2026" in text


def test_changing_page_month_or_filter_reads_and_assesses_nothing_again(tmp_path, monkeypatch):
    pl.concat([log_rows(), log_rows(start="2026-04-02T09:00:07")]).write_csv(tmp_path / "log.csv")
    tab = Tab.on("log.csv")
    with monkeypatch.context() as patched:
        for step in ("gather", "snapshot", "assess"):
            patched.delattr(Workspace, step)
        for page in PAGES:
            tab.open(page, period="2026-03", gate="refund")
    log_rows(100).write_csv(tmp_path / "log.csv")
    assert "480 records read" in tab.run().text
    assert "100 records read" in tab.press("Refresh").text


def test_search_takes_its_words_literally_and_in_any_case(tmp_path):
    comments = pl.when(pl.int_range(pl.len()) < 3).then(pl.lit("Über (50%) limit.*"))
    log_rows().with_columns(comment=comments).write_csv(tmp_path / "log.csv")
    tab = Tab.on("log.csv").open("records")
    assert "3 records" in tab.set("text_input", "Search", "üBER (50%)").run().text
    assert "1 record " in tab.set("text_input", "Search", ".* ben").run().text
    assert "No record matches" in tab.set("text_input", "Search", "[").run().text


def test_a_pseudonymised_view_names_nobody(monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "a key for this test alone")
    served = Served(Launch(sample=True, pseudonymise=True))
    tab, record = Tab(served), served.dataset.snapshot.records["record_id"][0]
    for page in PAGES:
        tab.open(page, record=record)
        assert not re.search(
            "Marta|Henrik|Yuki", f"{tab.html} {tab.charts} {[box.options for box in tab.app.selectbox]}"
        )


def test_a_search_is_not_repeated_to_open_a_record_but_is_for_new_records(monkeypatch):
    log_rows().write_csv("log.csv")
    tab = Tab.on("log.csv").open("records", search="Ana")
    assert "80 records" in tab.text
    with monkeypatch.context() as patched:
        patched.delattr(Search, "of")
        record = re.search(r"record=(\w+)", tab.html)[1]
        assert "Who decided" in tab.open("records", search="Ana", record=record).text
    log_rows(90).write_csv("log.csv")
    assert "30 records" in tab.press("Refresh").text
