import json
import tomllib

import psycopg
import pytest

from tests.support.postgres import PASSWORD

LOG = """\
Tool,Decision,Reviewed By,Resolved,Mood
refund,Approved,ana,2026-03-02 09:00:05,calm
"wire ""big""
[x]",parked,ben,2026-03-03 09:00:07,calm
"""


@pytest.fixture(autouse=True)
def log(tmp_path):
    (tmp_path / "log.csv").write_text(LOG)


def figures(result):
    return json.loads(result.stdout)["periods"][0]["summary"]


def test_it_writes_the_mapping_the_gates_and_the_words_it_could_not_place(oversight, tmp_path):
    before = oversight("check", "log.csv", "--format", "json")
    assert oversight("init", "log.csv").exit_code == 0
    text = (tmp_path / "oversight.toml").read_text()
    settings = tomllib.loads(text)
    assert settings["sources"][0]["columns"]["approver"] == "Reviewed By"
    assert list(settings["gates"]) == ["refund", 'wire "big"\n[x]']
    assert figures(oversight("check", "--format", "json")) == figures(before)

    text = text.replace("# outcomes =", "outcomes =")
    (tmp_path / "oversight.toml").write_text(text)
    assert figures(oversight("check", "--format", "json")) == figures(before)

    (tmp_path / "oversight.toml").write_text(text.replace("rejected = [], unknown =", "rejected ="))
    assert figures(oversight("check", "--format", "json"))["approval_rate"] == 0.5


def test_it_never_overwrites_silently(oversight, tmp_path):
    (tmp_path / "oversight.toml").write_text("# mine")
    assert (oversight("init", "log.csv").exit_code, (tmp_path / "oversight.toml").read_text()) == (2, "# mine")
    assert oversight("init", "log.csv", "--force").exit_code == 0
    assert oversight("init", "log.csv", "--config", "log.csv", "--force").exit_code == 2


def test_paths_are_written_relative_to_the_file(oversight, tmp_path):
    (tmp_path / "settings").mkdir()
    oversight("init", "log.csv", "--config", "settings/team.toml")
    assert figures(oversight("check", "--config", "settings/team.toml", "--format", "json"))["decisions"] == 1


def test_a_source_that_needs_a_setting_gets_the_line_to_fill_in(oversight, tmp_path):
    (tmp_path / "dates.csv").write_text("outcome,decided_at\napproved,03/04/2026 09:00:01\n")
    assert "date_order" in oversight("init", "dates.csv").stderr
    file = tmp_path / "oversight.toml"
    file.write_text(file.read_text().replace("# date_order =", "date_order ="))
    assert json.loads(oversight("check", "--format", "json").stdout)["periods"][0]["period"] == "2026-04"


def test_a_password_is_replaced_by_a_variable(oversight, tmp_path, postgres_url, monkeypatch):
    with psycopg.connect(postgres_url) as database:
        database.execute(
            "create table approvals as select 'approved' as outcome, now() - interval '1 day' as decided_at"
        )
    result = oversight("init", postgres_url)
    text = (tmp_path / "oversight.toml").read_text()
    assert PASSWORD not in text + result.stdout + result.stderr
    monkeypatch.setenv(tomllib.loads(text)["sources"][0]["location"].strip("${}"), postgres_url)
    assert figures(oversight("check", "--format", "json"))["decisions"] == 1


def test_two_databases_of_one_name_get_a_variable_each(oversight, tmp_path, postgres_url):
    with psycopg.connect(postgres_url) as database:
        database.execute("create table approvals as select 'approved' as outcome, now() as decided_at")
    oversight("init", postgres_url, postgres_url.replace("127.0.0.1", "localhost"))
    first, second = (entry["location"] for entry in tomllib.loads((tmp_path / "oversight.toml").read_text())["sources"])
    assert second == first.replace("_URL}", "_URL_2}") != first
