import pytest

from oversight_health.dashboard.components import browser
from oversight_health.dashboard.state.dataset import Launch, Served
from tests.support.audiences import AS_OF, ROLES, SELF_APPROVER, TEAMS, names_in, write_firm
from tests.support.dashboard import PAGES, Tab

FILTERS = {"source": "support-desk", "gate": "issue_refund", "team": "Support", "approver": "Tom Okoro"}


@pytest.mark.parametrize("page", [page for page in PAGES if page not in ("sources", "thresholds", "records")])
def test_every_page_with_figures_says_which_filters_they_ignore(sample, page):
    tab = Tab(sample)
    assert "not narrowed" not in tab.open(page).text
    assert "not narrowed by the source" in tab.open(page, **FILTERS).text


def test_a_filter_that_a_page_ignores_can_be_cleared_but_not_set(sample):
    boxes = Tab(sample).open("trends", team="Support").app.selectbox
    assert [box.label for box in boxes if box.disabled] == ["Source", "Approver"]


def test_a_link_keeps_the_filters_that_its_page_ignored(sample):
    assert "approver=Tom+Okoro" in Tab(sample).open("advice", **FILTERS).html


def test_a_finding_says_how_many_of_its_records_the_filters_leave(sample):
    tab = Tab(sample).open("gates", gate="issue_refund", approver="Marta Lindgren")
    month = sample.dataset.monthly.verdicts["2026-06"]
    finding = next(it for it in month.findings if it.gate == "issue_refund" and "collapsed" in it.title)
    hers = sample.dataset.monthly.records_behind(finding).filter(approver="Marta Lindgren").height
    assert f"See {hers} of {len(finding.record_ids)} records" in tab.text


@pytest.fixture
def files(monkeypatch):
    saved = []
    monkeypatch.setattr(browser.st, "download_button", lambda _, content, *__, **___: saved.append(content))
    return saved


def test_a_managers_search_and_csv_reach_only_their_team(tmp_path, files):
    served = Served(Launch(config=write_firm(tmp_path, ROLES), as_of=AS_OF, user_header="X-Forwarded-User"))
    tab = Tab(served, "lee", role=None).open("records", period="all").press("CSV")
    assert names_in(files[0].decode()) == set(TEAMS["Support"])
    assert "No record matches" in tab.set("text_input", "Search", SELF_APPROVER).run().text


def test_where_teams_stand_in_for_people_the_csv_has_no_name_or_time_of_day(tmp_path, files):
    tab = Tab.on(config=write_firm(tmp_path, 'people = "teams"'), as_of=AS_OF).open("records").press("CSV")
    heading, first, *_ = files[0].decode("utf-8-sig").splitlines()
    assert heading == "When (UTC),Gate,Outcome,Whether it ran,Source,Thread or case,Request id,Record id"
    assert first.startswith("2026-03-05,pay,Approved,")
    assert not names_in(files[0].decode())
    assert "No record matches" in tab.set("text_input", "Search", SELF_APPROVER).run().text
