"""Copies, namesakes and parts of one request that only show when several files come together.

Each case is delivered in every way: named together in either order, as one folder, and synced one file after another.
"""

import json
import random
import re
from dataclasses import replace
from itertools import count, pairwise

import pytest

from oversight_health.evidence.output import write_records
from oversight_health.evidence.privacy.pseudonyms import KEY_VARIABLE
from tests.support.history import workspace_in
from tests.support.logs import write

NO_ID = "tool,status,approver,requested_at,decided_at"
ASKED = "2026-03-02 09:00:01"
PENDING = f"refund,pending,,{ASKED},"
BY_ANA = f"refund,approved,Ana,{ASKED},2026-03-02 09:05:01"
BY_BEN = f"refund,approved,Ben,{ASKED},2026-03-02 09:09:01"


def with_id(*rows, name="request_id"):
    return [f"{name},{NO_ID}", *(f"r7,{row}" for row in rows)]


def month(number, people, id_name="id", first_id=1, days=range(2, 8), hour=9):
    rows = (
        f"{first_id + place},refund,approved,{people[day % len(people)]},"
        f"2026-{number:02}-{day:02} {hour:02}:{day:02}:10,2026-{number:02}-{day:02} {hour + 1}:{day * 2:02}:20"
        for place, day in enumerate(days)
    )
    return [f"{id_name},{NO_ID}", *rows]


def event(minute, name, request="r1", **more):
    return {
        "ts": f"2026-03-02T{9 + minute // 60:02}:{minute % 60:02}:07Z",
        "event": name,
        "request_id": request,
        **more,
    }


@pytest.fixture
def deliver(slow, tmp_path):
    folders = count()

    def one_way(files, way):
        folder = tmp_path / str(next(folders))
        paths = [write(folder / "logs" / f"{number}.log", lines) for number, lines in enumerate(files)]
        if way in ("synced", "rotated", "synced backwards"):
            for path in paths[::-1] if way == "synced backwards" else paths:
                source = write(folder / "current.log", path.read_bytes()) if way == "rotated" else path
                workspace = workspace_in(folder, source)
                workspace.sync(workspace.settings.history)
            return workspace_in(folder).read()
        named = {"named": paths, "named backwards": paths[::-1], "folder": [folder / "logs"]}[way]
        return replace(workspace_in(folder, *named), uses_history=False).read()

    return one_way


WAYS = ["named", "named backwards", "folder", "synced", "synced backwards"]
CASES = {
    "a second signature": ([with_id(BY_ANA), with_id(BY_BEN)], ["Ana", "Ben"]),
    "a second signature under one record id": (
        [with_id(row, name="record_id") for row in (BY_ANA, BY_BEN)],
        ["Ana", "Ben"],
    ),
    "a first signature that comes later": ([with_id(BY_BEN), with_id(BY_ANA, BY_BEN)], ["Ana", "Ben"]),
    "an answer": ([[NO_ID, PENDING], [NO_ID, BY_ANA]], ["Ana"]),
    "an answer and an id": ([[NO_ID, PENDING], with_id(BY_ANA)], ["Ana"]),
    "an answer in a log of one time": (
        [
            ["id,status,approver,time", f"7,pending,,{ASKED}"],
            ["id,status,approver,time", "7,approved,Ana,2026-03-04 10:00:01"],
        ],
        ["Ana"],
    ),
    "a new column": ([[NO_ID, BY_ANA], [f"{NO_ID},exported", f"{BY_ANA},Monday"]], ["Ana"]),
    "a lost column": ([[NO_ID, BY_ANA], ["status,decided_at", "approved,2026-03-02 09:05:01"]], ["Ana"]),
    "lost seconds": ([[NO_ID, BY_ANA], [NO_ID, BY_ANA.replace(":01", "")]], ["Ana"]),
    "lost zeros": ([[f"id,{NO_ID}", f"007,{BY_ANA}"], [f"id,{NO_ID}", f"7,{BY_ANA}"]], ["Ana"]),
    "equal rows": ([[NO_ID, BY_ANA, BY_ANA], [NO_ID, BY_ANA.replace(":01", "")]], ["Ana", "Ana"]),
    "another approver": ([[NO_ID, BY_ANA], [NO_ID, BY_BEN]], ["Ana", "Ben"]),
    "another gate": ([[NO_ID, PENDING], [NO_ID, BY_ANA.replace("refund", "payout")]], [None, "Ana"]),
    "one of two equal requests answered": ([[NO_ID, PENDING, PENDING], [NO_ID, PENDING, BY_ANA]], [None, "Ana"]),
    "ids that differ": ([[f"id,{NO_ID}", f"{number},{BY_ANA}"] for number in (1, 2)], ["Ana", "Ana"]),
}


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("case", CASES)
def test_each_decision_is_one_record(case, way, deliver):
    files, approvers = CASES[case]

    snapshot = deliver(files, way)

    assert snapshot.records["approver"].to_list() == approvers
    assert snapshot.records["record_id"].is_unique().all()
    assert snapshot.earlier.is_empty()


@pytest.mark.parametrize("way", [*WAYS, "rotated"])
@pytest.mark.parametrize("id_name", ["id", "record_id"])
@pytest.mark.parametrize("other", [(4, ["Ana", "Ben"]), (3, ["Dev", "Eli"])], ids=["next month", "another office"])
def test_exports_that_each_count_from_one_share_nothing(way, id_name, other, deliver):
    snapshot = deliver([month(3, ["Ana", "Ben"], id_name), month(*other, id_name, hour=11, days=range(2, 14, 2))], way)

    assert snapshot.records["record_id"].n_unique() == snapshot.records["request_id"].n_unique() == 12
    assert snapshot.warnings == []


def test_one_file_that_uses_a_record_id_again_keeps_both_decisions(deliver):
    lines = [*month(3, ["Ana"], "record_id"), *month(4, ["Ana"], "record_id")[1:]]

    records = deliver([lines], "named").records

    assert records["record_id"].n_unique() == records["request_id"].n_unique() == 12
    assert records["record_id"].head(6).to_list() == list("123456")


@pytest.mark.parametrize("way", WAYS)
def test_the_export_that_reaches_further_wins_and_the_user_is_told(way, deliver):
    later = month(3, ["Ana"], first_id=4, days=range(5, 12))
    later[1] = later[1].replace("approved", "rejected")

    snapshot = deliver([month(3, ["Ana"]), later], way)

    assert snapshot.records["outcome"].to_list() == ["approved"] * 3 + ["rejected"] + ["approved"] * 6
    assert snapshot.earlier.select("request_id", "outcome").rows() == [("4", "approved")]
    assert [
        "1 decision was changed at the source or in a later export (outcome)" in it for it in snapshot.warnings
    ] == [True]


def test_a_file_s_own_edit_wins_though_its_last_rows_were_deleted(deliver):
    whole = month(3, ["Ana"])
    waiting = [whole[0], whole[1], "2,refund,pending,,2026-03-03 09:03:10,"]
    edited = [*whole[:2], whole[2].replace("approved", "rejected"), whole[3]]

    records = deliver([waiting, whole, edited], "rotated").records

    assert records["outcome"].to_list() == ["approved", "rejected"] + ["approved"] * 4


def test_a_file_of_corrections_wins_by_being_imported_later(deliver):
    whole = month(3, ["Ana"])
    records = deliver([whole, [whole[0], whole[3].replace("approved", "rejected")]], "synced").records

    assert records["outcome"].to_list() == ["approved"] * 2 + ["rejected"] + ["approved"] * 3


@pytest.mark.parametrize("way", ["named", "folder", "rotated"])
@pytest.mark.parametrize(
    ("other", "said"),
    [
        (month(3, ["Ana"], first_id=101), "Their ids differ"),
        ([re.sub(r" [0-9:]{8}", "", line) for line in month(3, ["Ana"], first_id=101)], "Their ids differ"),
        (month(3, ["Ana"], "note", hour=11), "2 h apart: check the time zone"),
    ],
)
def test_an_overlap_that_cannot_be_matched_is_named_and_never_cleared(way, other, said, deliver):
    snapshot = deliver([month(3, ["Ana"]), other], way)

    [warning] = snapshot.warnings
    assert said in warning
    assert (snapshot.records.height, sum(account.in_doubt for account in snapshot.accounts)) == (12, 6)


def test_rows_matched_on_a_date_alone_are_pointed_out(deliver):
    days = [f"approved,Ana,2026-03-{day:02}" for day in range(2, 8)]

    snapshot = deliver([["status,approver,date", *days[:4]], ["status,approver,date", *days[3:]]], "named")

    assert snapshot.records.height == 6
    assert ["Export each decision with its id" in warning for warning in snapshot.warnings] == [True]


def test_a_lost_column_takes_nothing_from_the_record(deliver):
    full = [f"{NO_ID},planted,automatic,shown", f"{BY_ANA},true,true,Refund forty pounds"]

    snapshot = deliver([full, [f"{NO_ID},parameters", f"{BY_ANA},{{}}"]], "rotated")

    assert snapshot.records.select("planted", "automatic", "shown_words").rows() == [(True, True, 3)]
    assert snapshot.warnings == []


@pytest.mark.parametrize("hidden", [False, True])
@pytest.mark.parametrize("first", [True, False])
def test_an_export_of_our_own_adds_nothing_to_its_source(hidden, first, tmp_path, monkeypatch):
    monkeypatch.setenv(KEY_VARIABLE, "key")
    log, export = write(tmp_path / "log.csv", month(3, ["Ana", "Ben"])), tmp_path / "export.csv"
    with export.open("wb") as file:
        write_records(workspace_in(tmp_path, log, pseudonymise=hidden).read().records, file, "csv")

    both = workspace_in(tmp_path, *([export, log] if first else [log, export])).read()

    assert both.records.drop("source").equals(workspace_in(tmp_path, log).read().records.drop("source"))
    assert both.warnings == []


def lives(chance):
    """The events of a dozen requests, which overlap in time."""
    events = []
    for number in range(12):
        at, request = number * 20, f"r{number}"
        steps = chance.choice(
            [
                [("approval_granted", "Ana"), ("tool_executed", None)],
                [("approval_opened", "Ana"), ("approval_granted", "Ana"), ("tool_executed", None)],
                [("approval_granted", "Ana"), ("approval_granted", "Ben"), ("tool_executed", None)],
                [("approval_denied", "Ben"), ("tool_executed", None)],
                [("approval_denied", "Ben"), ("approval_granted", "Ana"), ("tool_executed", None)],
                [("approval_denied", "Ben")],
                [("approval_granted", "Ana"), ("approval_expired", None)],
                [("tool_executed", None)],
            ]
        )
        events.append(event(at, "approval_requested", request, tool="refund"))
        for name, who in steps:
            at += chance.randrange(1, 30)
            events.append(event(at, name, request, **({"approver": who} if who else {})))
    return sorted(events, key=lambda it: it["ts"])


@pytest.mark.parametrize("seed", range(8))
def test_an_event_log_cut_anywhere_gives_the_records_of_the_whole(seed, deliver):
    chance = random.Random(seed)
    events = lives(chance)
    cuts = [0, *sorted(chance.sample(range(6, len(events) - 6, 5), 3)), len(events)]

    def facts(snapshot):
        columns = ("request_id", "gate", "outcome", "approver", "requested_at", "opened_at", "decided_at")
        records = snapshot.records.with_columns(snapshot.records["executed"].fill_null(False))
        return sorted(records.select(*columns, "executed").rows(), key=str), snapshot.earlier.height

    whole = facts(deliver([events], "named"))
    for way in chance.sample([*WAYS, "rotated"], 3):
        assert facts(deliver([events[a:b] for a, b in pairwise(cuts)], way)) == whole, way


@pytest.mark.parametrize("way", WAYS)
def test_requests_answers_and_runs_can_each_have_a_file(way, deliver):
    asked = [event(0, "approval_requested", tool="refund"), event(1, "approval_requested", "r2", tool="refund")]
    answered = [event(5, "approval_denied", approver="Ben"), event(6, "approval_granted", "r2", approver="Ana")]
    ran = [event(7, "tool_executed"), event(8, "tool_executed", "r2", tool="search"), event(9, "tool_executed", "r9")]

    records = deliver([asked, answered, ran], way).records

    assert records.select("gate", "outcome", "executed").rows()[0] == ("refund", "rejected", True)
    assert (records.height, bool(records["executed"][1])) == (2, False)


@pytest.mark.parametrize("way", WAYS)
def test_two_offices_event_logs_stay_apart(way, deliver):
    files = [
        [event(start, "approval_requested"), event(start + 30, "approval_granted", approver=who)]
        for start, who in ((0, "Ana"), (10, "Dev"))
    ]

    records = deliver(files, way).records

    assert (records["decided_at"] - records["requested_at"]).dt.total_minutes().to_list() == [30, 30]


@pytest.mark.parametrize(
    ("second", "decisions"),
    [
        (event(20, "approval_granted", approver="STAFF", stage="finance"), 2),
        (event(20, "approval_granted_by_treasurer", approver="STAFF", stage="lead"), 2),
        (event(20, "approval_granted", approver="STAFF", stage="lead"), 1),
    ],
)
def test_a_second_stage_is_no_duplicate(second, decisions, deliver):
    first = [event(0, "approval_requested"), event(9, "approval_granted", approver="STAFF", stage="lead")]

    assert deliver([[*map(json.dumps, first), second]], "named").records.height == decisions


@pytest.mark.parametrize("way", ["named", "folder", "rotated"])
def test_numbers_that_start_again_join_no_requests_where_there_are_several_gates(way, deliver):
    april = month(4, ["Ben"])
    april[3:] = [line.replace("refund", "payout") for line in april[3:]]

    records = deliver([month(3, ["Ana"]), april], way).records

    assert records.n_unique(["gate", "request_id"]) == records.height == 12


@pytest.mark.parametrize("way", ["named", "named backwards", "folder", "synced", "rotated"])
@pytest.mark.parametrize(
    ("headings", "waiting", "answer"),
    [
        (f"id,{NO_ID}", f"7,refund,pending,Zoe,{ASKED},", f"7,{BY_ANA}"),
        ("id,status,approver,time", f"7,pending,Zoe,{ASKED}", "7,approved,Ana,2026-03-04 10:00:01"),
    ],
    ids=["two times", "one time"],
)
def test_a_request_stops_waiting_when_someone_else_answers_it(headings, waiting, answer, way, deliver):
    records = deliver([[headings, waiting], [headings, answer]], way).records

    assert records.select("outcome", "approver").rows() == [("approved", "Ana")]


@pytest.mark.parametrize("way", ["named", "rotated"])
@pytest.mark.parametrize("column", ["thread_id", "arguments"])
def test_with_one_time_and_no_id_an_answer_finds_its_request_by_thread_or_arguments(column, way, deliver):
    both = [f"{column},status,approver,time", *(f"t{day},approved,Ben,2026-03-0{day} 08:00:01" for day in (1, 2))]
    waiting = [f"{name},pending,,{ASKED}" for name in ("t3", "t4")]

    records = deliver([[*both, *waiting], [*both, waiting[1], "t3,rejected,Ana,2026-03-09 10:00:01"]], way).records

    assert records["outcome"].to_list() == ["approved", "approved", "pending", "rejected"]


def test_an_overlap_under_other_ids_is_named_though_a_time_column_was_lost(deliver):
    later = [",".join([*cells[:4], cells[5]]) for cells in (line.split(",") for line in month(3, ["Ana"], first_id=50))]

    (warning,) = deliver([month(3, ["Ana"]), later], "named").warnings

    assert "6 decisions in" in warning
    assert "Their ids differ" in warning


def test_two_offices_stay_apart_when_one_overtakes_the_other(deliver):
    offices = [month(3, ["Ana"], days=range(5, 11)), month(3, ["Dev"], days=range(2, 20, 3), hour=11)]

    assert deliver(offices, "named").records["request_id"].n_unique() == 12


@pytest.mark.parametrize("way", [*WAYS, "rotated"])
@pytest.mark.parametrize("kind", ["table", "table without ids", "events"])
def test_a_copy_under_a_heading_that_is_not_recognised_blanks_nothing(deliver, kind, way):
    def export(gate):
        if kind == "events":
            return [event(0, "approval_requested", **{gate: "refund"}), event(5, "approval_granted", approver="Ana")]
        lines = with_id(BY_ANA) if kind == "table" else [NO_ID, BY_ANA]
        return "\n".join(lines).replace("tool", gate)

    records = deliver([export("tool"), export("topic")], way).records

    assert records.select("gate", "approver").rows() == [("refund", "Ana")]
