import json
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.command import OVERSIGHT
from tests.support.postgres import PASSWORD, free_port
from tests.support.records import records_of
from tests.support.teams import month_of


def write_log(path, rows):
    records_of(rows).write_csv(path)
    return path


@pytest.fixture
def careful(tmp_path):
    return write_log(tmp_path / "careful.csv", month_of("2026-03") + month_of("2026-04"))


def test_an_alert_exits_with_1_and_gives_its_next_step(oversight, tmp_path, careful):
    stamped = oversight("check", write_log(tmp_path / "stamped.csv", month_of("2026-04", review=2, pushback=0)))
    assert stamped.exit_code == 1
    assert stamped.stdout.startswith("Alert  Approvals in April 2026 need action")
    assert "Next step: Ask the approvers" in stamped.stdout
    assert oversight("check", careful).exit_code == 0


def test_json_is_alone_on_standard_output_and_accounts_for_every_row(oversight, careful):
    with careful.open("a") as file:
        file.write("late,,,,,,,,refund,approval,approved\n")
    result = oversight("check", careful, "--by", "month", "--format", "json")
    assessment = json.loads(result.stdout)
    (source,) = assessment["sources"]
    assert [period["period"] for period in assessment["periods"]] == ["2026-03", "2026-04"]
    assert (source["name"], source["rows_read"], source["records"]) == ("careful.csv", 241, 240)
    assert "skipped 1 of 241 rows" in result.stderr
    assert "line 242" in result.stderr


def test_several_periods_get_a_line_each(oversight, careful):
    assert "2026-W10" in oversight("check", careful, "--by", "week").stdout


def test_the_settings_file_gives_the_sources_and_applies_to_one_named_again(oversight, tmp_path, careful):
    (tmp_path / "oversight.toml").write_text(
        '[[sources]]\nname = "desk"\nlocation = "careful.csv"\noutcomes = { approved = ["rejected"] }'
    )
    for args in ([], [careful], ["desk"]):
        assessment = json.loads(oversight("check", *args, "--format", "json").stdout)
        assert (assessment["sources"][0]["name"], assessment["periods"][0]["summary"]["approval_rate"]) == ("desk", 1)


def test_markup_and_escape_codes_in_a_name_stay_text(oversight, tmp_path):
    log = write_log(tmp_path / "log.csv", month_of("2026-04", people=("[red]ana[/]\x1b[2J",), gate="[/bold]"))
    printed = oversight("check", log).stdout
    assert "[red]ana[/]" in printed
    assert "[/bold]" in printed
    assert "\x1b" not in printed


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ([], "There is nothing to read"),
        (["missing.sqlite"], "missing.sqlite"),
        (["careful.csv", "missing.csv"], "missing.csv"),
        (["--config", "missing.toml"], "Cannot read the settings file"),
        (["careful.csv", "--period", "March"], "is not a period"),
        (["careful.csv", "--as-of", "soon"], "is not a time"),
        (["careful.csv", "--sample"], "--sample has its own sources"),
    ],
)
def test_bad_input_gives_one_message_and_no_result(oversight, careful, args, message):
    result = oversight("check", *args)
    assert (result.exit_code, result.stdout, result.stderr.count("Error:")) == (2, "", 1)
    assert message in result.stderr


def test_a_database_that_is_no_checkpointer_or_has_no_pauses_is_refused(oversight, tmp_path):
    from langgraph.checkpoint.sqlite import SqliteSaver

    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("create table products (name text)")
    with SqliteSaver.from_conn_string(str(tmp_path / "quiet.db")) as saver:
        saver.setup()
    shop, quiet = oversight("check", "shop.db"), oversight("check", "quiet.db")
    assert (shop.exit_code, quiet.exit_code) == (2, 2)
    assert "checkpointer" in shop.stderr
    assert "has paused for a person" in quiet.stderr


def test_a_wrong_password_and_an_unreachable_server_are_told_apart_without_the_password(oversight, postgres_url):
    wrong = oversight("check", postgres_url.replace(PASSWORD, "hunter22"))
    closed = oversight("check", f"postgresql://ana:hunter22@127.0.0.1:{free_port()}/agents")
    assert (wrong.exit_code, closed.exit_code) == (2, 2)
    assert "password" in wrong.stderr
    assert "reach" in closed.stderr
    assert "hunter22" not in wrong.stderr + closed.stderr


def test_a_reader_that_stops_early_causes_no_traceback(slow, tmp_path):
    log = write_log(tmp_path / "log.csv", month_of("2026-04", sitting=100))
    with subprocess.Popen([*OVERSIGHT, "records", log], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"record_id,")
        process.stdout.close()
        assert process.stderr.read() == b""


def test_the_history_is_mentioned_where_it_is_left_out_or_could_help(oversight, tmp_path, careful):
    oversight("init", careful)
    oversight("sync")
    assert "history is left out" in oversight("check", careful).stderr
    assert "history is left out" not in oversight("check", careful, "oversight-history.sqlite").stderr
    careful.unlink()
    result = oversight("check")
    assert result.exit_code == 2
    assert "the history keeps what was synced" in result.stderr


def test_sources_of_one_name_are_numbered_apart(oversight, tmp_path, careful):
    copies = ["eu/log.csv", "us/log.csv", "us/log.csv (2)"]
    for copy in copies:
        (tmp_path / copy).parent.mkdir(exist_ok=True)
        (tmp_path / copy).write_bytes(careful.read_bytes())
    sources = json.loads(oversight("check", *copies, "--format", "json").stdout)["sources"]
    assert [source["name"] for source in sources] == ["log.csv", "log.csv (2)", "log.csv (2) (2)"]
