"""Picking up new records: what is read again, what is not, and what a tab is shown meanwhile."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from pathlib import Path

import psycopg
import pytest

from oversight_health.connectors import gathering
from oversight_health.connectors.gathering import stamp_of
from oversight_health.dashboard.state.dataset import Launch, Served
from oversight_health.dashboard.state.lookout import Lookout
from tests.support.audiences import AS_OF, HURRIED, ROLES, SELF_APPROVER, names_in, write_firm
from tests.support.dashboard import Tab
from tests.support.live_desk import NOW, careful_days, row, write_log

ROWS = careful_days("2026-06-01", "2026-07-21", "Ana")
ASKED = row("asked", "2026-07-22T14:00:00", outcome="pending")


@pytest.fixture
def served():
    write_log(Path("log.csv"), ROWS)
    write_log(Path("other.csv"), careful_days("2026-06-01", "2026-07-21", "Cai", gate="deploy"))
    Path("oversight.toml").write_text('sources = [{ location = "log.csv" }, { location = "other.csv" }]\n')
    return Served(Launch(as_of=NOW, look_every=30))


def test_only_a_source_that_changed_is_read_again(served, monkeypatch):
    read, reader, before = [], gathering.read_source, served.dataset
    monkeypatch.setattr(gathering, "read_source", lambda it, *rest: read.append(it.location) or reader(it, *rest))
    lookout = Lookout(served)
    lookout.look()
    assert (read, served.dataset) == ([], before)
    write_log(Path("log.csv"), [*ROWS, ASKED])
    lookout.look()
    lookout.look()
    assert [Path(location).name for location in read] == ["log.csv"]
    assert served.dataset.record_count == before.record_count + 1


def test_an_export_written_again_with_the_same_rows_is_no_news(served):
    tab, before = Tab(served), served.dataset
    write_log(Path("log.csv"), ROWS)
    Lookout(served).look()
    assert served.dataset is before
    assert not tab.run().has("button", "Show new records")


def test_an_old_assessment_is_renewed_without_troubling_anyone(served, monkeypatch):
    served = Served(Launch(look_every=30))
    tab, before = Tab(served), served.dataset
    monkeypatch.setattr("oversight_health.dashboard.state.lookout._ASSESSMENT_LASTS", timedelta(0))
    Lookout(served).look()
    assert served.dataset.monthly.as_of > before.monthly.as_of
    assert not tab.run().has("button", "Show new records")


def test_a_source_with_no_stamp_is_read_at_every_tenth_look(served, monkeypatch):
    monkeypatch.setattr("oversight_health.dashboard.state.dataset.stamp_of", lambda _: None)
    served = Served(served.launch)
    lookout, at_launch = Lookout(served), served.checked_at
    write_log(Path("log.csv"), [*ROWS, ASKED])
    counts = []
    for _ in range(10):
        assert served.checked_at == at_launch
        lookout.look()
        counts.append(served.dataset.record_count)
    assert counts == [counts[0]] * 9 + [counts[0] + 1]


def test_a_tab_keeps_its_records_until_it_moves_on(served):
    tab = Tab(served).open("controls")
    write_log(Path("log.csv"), [*ROWS, ASKED])
    Lookout(served).look()
    assert "Waiting now No request is waiting" in tab.open("controls", period="2026-06").text
    assert tab.has("button", "Show new records")
    assert "Waiting now 1 request waiting" in tab.open("controls", period="2026-06", approver="Cai").text
    assert not tab.has("button", "Show new records")


def test_pseudonyms_reach_an_open_tab_without_its_asking(served, monkeypatch):
    monkeypatch.setenv("OVERSIGHT_PSEUDONYM_KEY", "key")
    tab = Tab(served).open("workload")
    assert "Cai" in tab.text
    Path("oversight.toml").write_text(Path("oversight.toml").read_text() + "pseudonymise = true\n")
    Lookout(served).look()
    assert "Cai" not in tab.run().text


def test_a_sync_to_the_history_is_picked_up(oversight):
    oversight("sync", write_log(Path("log.csv"), ROWS))
    served = Served(Launch(as_of=NOW, look_every=30))
    oversight("sync", write_log(Path("log.csv"), [*ROWS, ASKED]))
    Lookout(served).look()
    assert served.dataset.record_count == len(ROWS) + 1


def test_a_viewer_is_told_of_alerts_and_of_a_failed_read_but_no_name(tmp_path):
    served = Served(Launch(config=write_firm(tmp_path, ROLES), as_of=AS_OF, user_header="X-User", look_every=30))
    (tmp_path / "log.csv").unlink()
    Lookout(served).look()
    viewer, manager, reviewer = (Tab(served, user, role=None).open("trends") for user in ("vic", "lee", "dana"))
    for tab in (viewer, manager, reviewer):
        assert "alerts in the last 30 days" in tab.text
        assert "New records cannot be read" in tab.text
        assert ("no such file" in tab.html) == (tab is reviewer)
    assert not names_in(viewer.html)
    assert names_in(manager.html) == {HURRIED}
    assert SELF_APPROVER in reviewer.text


def test_a_commit_that_is_only_in_sqlites_log_changes_its_stamp():
    with closing(sqlite3.connect("live.db", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n)")
        before = stamp_of("live.db")
        assert before == stamp_of("sqlite:///live.db")
        database.execute("INSERT INTO t VALUES (1)")
        assert stamp_of("live.db") != before


def test_postgresql_is_stamped_by_its_writes(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as database:
        database.execute("CREATE TABLE t AS SELECT 1 AS n")
        before = stamp_of(postgres_url)
        # The server's own housekeeping can write between two looks, but not between every two.
        assert any(stamp_of(postgres_url) == stamp_of(postgres_url) for _ in range(5))
        database.execute("UPDATE t SET n = 2")
        assert stamp_of(postgres_url) != before


@pytest.mark.parametrize("change", ["erasure", "role", "teams"])
def test_a_source_that_is_down_keeps_no_name_on_show(tmp_path, oversight, change):
    file = write_firm(tmp_path, ROLES)
    served = Served(Launch(config=file, as_of=AS_OF, user_header="X-User", look_every=30))
    tab, settings = Tab(served, "dana", role=None), file.read_text()
    assert HURRIED in tab.text
    if change == "erasure":
        oversight("erase", "--person", HURRIED, "--yes", "--note", "Asked")
    else:
        file.write_text(settings.replace('"dana", ', "") if change == "role" else f'people = "teams"\n{settings}')
    Path("log.csv").rename("away.csv")
    Lookout(served).look()
    assert HURRIED not in tab.run().text
    Path("away.csv").rename("log.csv")
    Lookout(served).look()
    assert "need action" in tab.run().text
