"""Every page, as each role, as a visitor without the secret, and with teams in place of people."""

import json

import pytest

from oversight_health.dashboard.state.dataset import Launch, Served
from tests.support.audiences import AS_OF, EVERYONE, HURRIED, ROLES, SELF_APPROVER, TEAMS, names_in, write_firm
from tests.support.dashboard import PAGES, Tab, log_rows

TEAMS_MODE = 'people = "teams"\n'
OF_GATES = ["", "trends", "gates", "tools", "controls", "spot-checks"]


def shared(folder, settings):
    return Served(Launch(config=write_firm(folder, settings), as_of=AS_OF, user_header="X-Forwarded-User"))


@pytest.fixture(scope="module")
def firm(tmp_path_factory):
    return shared(tmp_path_factory.mktemp("firm"), ROLES)


@pytest.fixture(scope="module")
def firm_in_teams(tmp_path_factory):
    return shared(tmp_path_factory.mktemp("teams"), TEAMS_MODE + ROLES)


def as_user(served, user, *groups):
    return Tab(served, user, [("X-Forwarded-Groups", line) for line in groups], role=None)


def all_of(tab):
    """All that the browser was sent: words, links, charts and the options of drop-downs."""
    return " ".join([tab.html, json.dumps(tab.charts), *(str(box.options) for box in tab.app.selectbox)])


def tour(tab, served):
    """The pages that open, and the names on any of them, also at addresses that a reviewer could pass on."""
    whole = served.dataset.workspace.assess_whole(served.dataset.snapshot, as_of=AS_OF)
    own_approval = next(it for it in whole.periods[0].findings if it.approver == SELF_APPROVER)
    links = {
        "": [{"period": "all"}],
        "gates": [{"gate": "refund"}, {"gate": "deploy"}],
        "workload": [{"charts": "shares"}, {"charts": "care"}],
        "records": [{"finding": own_approval.id, "record": own_approval.record_ids[0]}],
    }
    opened, seen = [], set()
    for page in PAGES:
        for query in [{}, *links.get(page, ())]:
            seen |= names_in(all_of(tab.open(page, **query)))
        if "This page is" not in tab.text:
            opened.append(page)
    return opened, seen | names_in(all_of(tab.open(review=own_approval.id)))


@pytest.mark.parametrize(
    ("user", "pages", "names"),
    [
        ("vic", OF_GATES, []),
        ("lee", [*OF_GATES, "workload", "advice", "approver", "records"], TEAMS["Support"]),
        ("dana", PAGES, EVERYONE),
    ],
)
def test_a_role_opens_its_pages_and_sees_its_names(firm, user, pages, names):
    opened, seen = tour(as_user(firm, user), firm)
    assert (set(opened), seen) == (set(pages), set(names))


@pytest.mark.parametrize(
    ("user", "more"),
    [("vic", []), ("lee", ["workload", "advice"]), ("dana", ["workload", "advice", "records", "downloads"])],
)
def test_with_teams_no_role_sees_a_name(firm_in_teams, user, more):
    opened, seen = tour(as_user(firm_in_teams, user), firm_in_teams)
    assert (set(opened), seen) == ({*OF_GATES, *more}, set())


def test_with_teams_the_owner_sees_no_name_either(tmp_path):
    served = Served(Launch(config=write_firm(tmp_path, TEAMS_MODE), as_of=AS_OF))
    tab = Tab(served)
    opened, seen = tour(tab, served)
    assert ("approver" in opened, "thresholds" in opened, seen) == (False, True, set())
    tab.open("thresholds").app.text_input[0].set_value("60")
    assert "Findings that would change" in tab.run().text
    assert not names_in(all_of(tab))
    assert "Choose a month or more" in tab.open("trends", by="week").text


def test_with_teams_a_manager_has_only_their_own_row(firm_in_teams):
    reviewer, manager = (as_user(firm_in_teams, user).open("workload").text for user in ("dana", "lee"))
    assert "Support 6" in reviewer
    assert "(everyone else together) 7" in reviewer
    assert "Support 6" in manager
    assert "(everyone else" not in manager


def test_a_viewer_gets_the_verdict_that_a_reviewer_gets(firm):
    headline = firm.dataset.monthly.verdicts["2026-03"].headline
    assert "approver" in headline
    assert headline in as_user(firm, "vic").text


def test_a_manager_opens_their_own_people_and_no_others(firm):
    tab = as_user(firm, "lee")
    assert "approved too fast" in tab.open("approver", approver=HURRIED).text
    assert "no approver called" in tab.open("approver", approver=SELF_APPROVER).text
    assert "no team called" in tab.open("records", team="Finance").text


@pytest.mark.parametrize(
    ("user", "groups", "writes"),
    [
        ("DANA", [], True),
        ("vic", ["staff, Compliance"], True),
        ("vic", ["staff"], False),
        ("vic", ["compliance", "staff"], False),
        ("group:compliance", [], False),
        ("lee", [], False),
    ],
)
def test_only_reviewers_write(firm, user, groups, writes):
    tab = as_user(firm, user, *groups)
    assert tab.has("button", "Sign off March 2026") == writes
    about_a_gate = next(it for it in firm.dataset.monthly.verdicts["2026-03"].findings if it.kind == "too_fast")
    assert tab.open(review=about_a_gate.id).has("button", "Save review") == writes


def test_with_no_roles_everyone_views_and_no_groups_header_is_believed(tmp_path):
    served = shared(tmp_path, "")
    assert "Signed in as dana, a viewer." in as_user(served, "dana").text
    served = shared(tmp_path, '[access]\nreviewers = ["group:compliance"]')
    assert "a viewer." in as_user(served, "dana", "compliance").text


def test_a_role_that_is_taken_away_ends_in_an_open_tab(tmp_path):
    served = shared(tmp_path, ROLES)
    tab = as_user(served, "dana").open("sources").upload("mine.csv", log_rows().write_csv().encode())
    assert names_in(all_of(tab.open("approver")))
    write_firm(tmp_path)
    as_user(served, "vic").press("Refresh")
    assert "not open to a viewer" in tab.run().text
    assert not names_in(all_of(tab.open()))


def test_a_viewer_is_not_shown_an_error_that_could_quote_the_source(tmp_path):
    served = shared(tmp_path, ROLES)
    (tmp_path / "log.csv").write_text(f"{HURRIED},x\n1,2\n", encoding="utf-8")
    said = as_user(served, "vic").press("Refresh").text
    assert "cannot be read just now" in said
    assert not names_in(said)
    assert names_in(as_user(served, "dana").press("Refresh").text.partition("still shown")[0])


def test_without_the_secret_a_visitor_keeps_the_sample_and_nothing_else(tmp_path):
    write_firm(tmp_path).unlink()
    served = Served(Launch(as_of="2026-07-15"))
    guest, owner = Tab(served, has_secret=False), Tab(served)
    assert "Marta Lindgren" in guest.open("approver").text
    assert "Only the dashboard's owner" in guest.open("sources").text
    assert [*guest.app.text_input, *guest.app.get("file_uploader")] == []
    assert not guest.open("thresholds").has("button", "Save thresholds")

    owner.open("sources").set("text_input", "Path or URL", "log.csv").press("Read it").press("Save to settings")
    assert names_in(owner.open("approver").text)
    before = sorted(tmp_path.iterdir())
    for page in PAGES:
        assert not names_in(all_of(guest.open(page)))
        assert "log.csv" not in all_of(guest)
    assert "Marta Lindgren" in guest.open("approver").press("Refresh").text
    assert sorted(tmp_path.iterdir()) == before


def test_with_teams_a_change_at_the_source_names_nobody(tmp_path, oversight):
    write_firm(tmp_path, TEAMS_MODE)
    oversight("sync")
    log = tmp_path / "log.csv"
    log.write_text(log.read_text().replace(f"refund,{HURRIED},", f"refund,{SELF_APPROVER},", 1))
    oversight("sync")
    text = Tab.on(as_of=AS_OF).open("sources").text
    assert "Changes to review" in text
    assert not names_in(text)


@pytest.mark.parametrize("change", ["erasure", "role"])
def test_an_open_review_closes_once_its_person_may_not_be_shown(tmp_path, oversight, change):
    served = shared(tmp_path, ROLES)
    theirs = next(it for it in served.dataset.monthly.verdicts["2026-03"].findings if it.approver == HURRIED)
    tab = as_user(served, "dana").open(review=theirs.id)
    assert tab.press("Refresh").has("button", "Save review")
    if change == "erasure":
        oversight("erase", "--person", HURRIED, "--yes", "--note", "Asked")
    else:
        write_firm(tmp_path)
    assert "the review was closed" in tab.press("Refresh").text
    assert HURRIED not in tab.text
