"""The same decisions, arriving through two kinds of source."""

import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import combinations

import pytest
from langgraph.types import Command

from oversight_health import Recorder
from tests.support import telemetry
from tests.support.graphs import ASK, agent, config, decisions, saver_at
from tests.support.history import workspace_in
from tests.support.logs import write

START = datetime(2026, 3, 2, 9, 0, 7, tzinfo=UTC)
DECIDED = [
    {
        "thread": f"case-{number}",
        "request": f"call_x{number}y",
        "approver": ["Ana", "Ben"][number % 2],
        "outcome": "rejected" if number == 3 else "approved",
        "asked": START + timedelta(minutes=17 * number),
        "answered": START + timedelta(minutes=17 * number + 4, seconds=number),
    }
    for number in range(6)
]


def recorder_log(folder, decided):
    recorder = Recorder(folder / "recorder.jsonl")
    for it in decided:
        ids = it["thread"], it["request"]
        recorder.asked(*ids, "issue_refund", {"amount": 5}, at=it["asked"])
        if it["outcome"] != "pending":
            recorder.answered(*ids, it["outcome"], approver=it["approver"], at=it["answered"])
        if it["outcome"] == "approved":
            recorder.ran(*ids, "issue_refund", {"amount": 5}, at=it["answered"] + timedelta(seconds=1))
    return folder / "recorder.jsonl"


def event_log(folder, decided):
    lines = []
    for it in decided:
        about = {"request_id": it["request"], "thread_id": it["thread"], "tool": "issue_refund"}
        lines.append({"ts": it["asked"].isoformat(), "event": "approval_requested", **about})
        answer = {"ts": it["answered"].isoformat(), "event": f"approval_{it['outcome']}", "approver": it["approver"]}
        lines.append(answer | about)
        if it["outcome"] == "approved":
            lines.append({"ts": (it["answered"] + timedelta(seconds=1)).isoformat(), "event": "tool_executed", **about})
    return write(folder / "events.jsonl", lines)


def table(folder, decided):
    rows = (
        f"{it['request']},{it['thread'] or ''},issue_refund,{it['outcome']},{it['approver']},"
        f"{it['asked']:%FT%TZ},{it['answered']:%FT%TZ}"
        for it in decided
    )
    return write(folder / "table.csv", ["request_id,thread_id,tool,status,approver,requested_at,decided_at", *rows])


def elsewhere(decided, seconds=2, **changes):
    """As another system has them: by its own clock, and with these fields changed."""
    late = timedelta(seconds=seconds)
    return [
        it
        | {"asked": it["asked"] + late, "answered": it["answered"] + late}
        | {name: value and value.format(number) for name, value in changes.items()}
        for number, it in enumerate(decided)
    ]


def together(folder, *files):
    return replace(workspace_in(folder, *files), uses_history=False).read()


def synced(folder, *files):
    for file in files:
        workspace = workspace_in(folder, file)
        workspace.sync(workspace.settings.history)
    return workspace_in(folder, *files).read()


@pytest.mark.parametrize("way", [together, synced])
@pytest.mark.parametrize(("one", "other"), list(combinations([recorder_log, event_log, table], 2)))
def test_a_request_id_joins_two_kinds_of_source(tmp_path, one, other, way):
    snapshot = way(tmp_path, one(tmp_path, DECIDED[:5]), other(tmp_path, elsewhere(DECIDED)[1:]))

    assert snapshot.records.select("approver", "outcome").rows() == [(it["approver"], it["outcome"]) for it in DECIDED]
    assert sum(account.in_doubt for account in snapshot.accounts) == 0


@pytest.mark.parametrize(
    "changes",
    [
        {"request": "T-{}", "seconds": 100},
        {"thread": None, "approver": "person{}@example.com"},
        {"thread": None, "request": "T-{}", "seconds": 0},
    ],
)
def test_a_thread_an_id_or_the_very_moment_is_enough(tmp_path, changes):
    snapshot = synced(tmp_path, event_log(tmp_path, elsewhere(DECIDED, **changes)), recorder_log(tmp_path, DECIDED))

    assert snapshot.records["decided_at"].to_list() == [it["answered"] for it in DECIDED]
    assert snapshot.actions.filter(kind="call").height == 5
    assert snapshot.warnings == []


def test_an_answer_in_one_kind_ends_the_wait_in_another(tmp_path):
    waiting = recorder_log(tmp_path, [it | {"outcome": "pending"} for it in DECIDED])

    snapshot = together(tmp_path, waiting, table(tmp_path, elsewhere(DECIDED, request="T-{}")))

    assert snapshot.records["outcome"].to_list() == [it["outcome"] for it in DECIDED]


def test_a_row_that_one_side_lacks_shifts_no_later_pair_in_its_thread(tmp_path):
    decided = [it | {"thread": "case", "approver": "Ana"} for it in DECIDED]

    snapshot = together(
        tmp_path, recorder_log(tmp_path, decided[1:]), table(tmp_path, elsewhere(decided, request="T-{}"))
    )

    assert snapshot.records["origin"].to_list() == ["log", *["recorder"] * 5]


@pytest.mark.parametrize(
    "changes", [{"request": "T-{}", "approver": "Cy", "seconds": 130}, {"request": "T-{}", "seconds": 500}]
)
def test_other_decisions_in_the_same_threads_stay_apart(tmp_path, changes):
    snapshot = together(tmp_path, recorder_log(tmp_path, DECIDED), table(tmp_path, elsewhere(DECIDED, **changes)))

    assert (snapshot.records.height, snapshot.warnings) == (12, [])


@pytest.mark.parametrize(
    ("one", "changes", "said"),
    [
        (recorder_log, {"thread": "desk-{}"}, "give both sources the same thread and request id"),
        (recorder_log, {"thread": None, "seconds": 3600}, "check the time zone"),
        (event_log, {"seconds": 100}, "Their ids differ"),
    ],
)
def test_where_it_cannot_be_known_the_user_is_asked(tmp_path, one, changes, said):
    other = table(tmp_path, elsewhere(DECIDED, request="T-{}", **changes))

    snapshot = together(tmp_path, one(tmp_path, DECIDED), other)

    [warning] = snapshot.warnings
    assert "may be counted twice" in warning
    assert said in warning


def test_correcting_the_time_zone_joins_what_was_kept_apart(tmp_path):
    log = table(tmp_path, elsewhere(DECIDED, request="T-{}", seconds=3602))
    write(log, log.read_text().replace("Z", ""))
    recorded = recorder_log(tmp_path, DECIDED)
    assert synced(tmp_path, recorded, log).records.height == 12

    assert synced(tmp_path, recorded, {"location": str(log), "timezone": "Europe/Berlin"}).records.height == 6


@pytest.mark.parametrize("log_first", [True, False])
def test_a_desks_log_gives_a_graphs_pauses_their_approvers(tmp_path, log_first):
    decided = []
    with saver_at(tmp_path / "agent.sqlite") as saver:
        graph = agent(saver, [("issue_refund", {"order": "A-1", "amount": 5})])
        for it in DECIDED[2:5]:
            graph.invoke(ASK, config(it["thread"]))
            decided.append(it | {"asked": datetime.now(UTC), "answered": datetime.now(UTC)})
            answer = "approve" if it["outcome"] == "approved" else "reject"
            graph.invoke(Command(resume=decisions(answer)), config(it["thread"]))
    files = [tmp_path / "agent.sqlite", event_log(tmp_path, elsewhere(decided, seconds=-2))]

    snapshot = synced(tmp_path, *(files[::-1] if log_first else files))

    assert snapshot.records.select("approver", "executed").rows() == [("Ana", True), ("Ben", False), ("Ana", True)]
    assert snapshot.actions.filter(kind="call")["record_id"].to_list() == snapshot.records["record_id"].to_list()
    assert snapshot.warnings == []


def test_a_run_in_the_next_log_is_still_a_replay(tmp_path):
    first = event_log(tmp_path, DECIDED[:1])
    ran = json.loads(first.read_text().splitlines()[-1]) | {"ts": (START + timedelta(minutes=5)).isoformat()}
    later = event_log(tmp_path / "later", DECIDED[1:2])
    write(later, [ran, *later.read_text().splitlines()])

    assert together(tmp_path, first, later).actions.filter(kind="call", thread_id="case-0").height == 2


def test_two_kinds_in_one_folder_give_each_decision_and_run_once(tmp_path):
    event_log(tmp_path / "logs", elsewhere(DECIDED))
    recorder_log(tmp_path / "logs", DECIDED)

    snapshot = together(tmp_path, tmp_path / "logs")

    assert (snapshot.records.height, snapshot.actions.filter(kind="call").height, snapshot.warnings) == (6, 5, [])


def test_telemetry_and_a_table_of_its_calls_are_one_set_of_decisions(tmp_path):
    calls = [telemetry.claude(600 * number, f"call_x{number}y", tool_name="issue_refund") for number in range(6)]
    moments = (telemetry.START + timedelta(minutes=10 * number, seconds=3) for number in range(6))
    decided = [
        it | {"thread": None, "outcome": "approved", "asked": moment - timedelta(minutes=1), "answered": moment}
        for it, moment in zip(DECIDED, moments, strict=True)
    ]

    snapshot = synced(tmp_path, telemetry.write_otlp(tmp_path / "otel.json", calls), table(tmp_path, decided))

    assert (snapshot.records.height, snapshot.earlier.height, snapshot.warnings) == (6, 0, [])
