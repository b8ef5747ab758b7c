"""Which field is taken for what, and what its words mean."""

import tomllib

import pytest
from pydantic import ValidationError

from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.reading import warnings_on
from oversight_health.connectors.source_settings import Source
from tests.support.logs import read, utc, waits, write

T0, T1, T2 = "2026-03-02T09:00:01Z", "2026-03-02T09:01:31Z", "2026-03-02T10:00:07Z"


@pytest.fixture
def table(tmp_path):
    return lambda *lines, **source: read(write(tmp_path / "log.csv", "\n".join(lines) + "\n"), **source)


@pytest.mark.parametrize(
    "headings",
    [
        "toolName,requestedBy,createdAt,approvalStatus,reviewedBy,reviewedAt",
        "TOOLNAME,REQUESTEDBY,CREATEDAT,STATUS,RESOLVEDBY,RESOLVEDAT",
        "Action Type,Requestor,Date Submitted,Verdict,Approver Email,Decision Date/Time",
        "Operation,Raised by,Opened,State,Signed off by,Closed",
        "function,submitter,request_time,result,reviewer_name,response_time",
        "action_name,initiator,Requested (UTC),Decision?,Approved By,Approved On",
        "request.tool,request.user.email,request.created_at,review.decision,review.user.email,review.timestamp",
        "tool,requester,timestamp,xyz,human,decided_at",
    ],
)
def test_everyday_headings(headings, table):
    reading = table(headings, f"refund,Uma,{T0},Denied,Ana,{T1}")

    columns = ("gate", "requester", "requested_at", "outcome", "approver", "decided_at")
    assert reading.records.select(columns).rows() == [("refund", "Uma", utc(T0), "rejected", "Ana", utc(T1))]
    assert [reading.account.columns[column] for column in columns] == headings.split(",")
    assert reading.account.fields == tuple(headings.split(","))


@pytest.mark.parametrize(
    ("heading", "words", "outcomes"),
    [
        ("approved", "TRUE no 1.0 0", "approved rejected approved rejected"),
        ("Rejected?", "Yes N", "rejected approved"),
        ("is_denied", "t f", "rejected approved"),
        ("decision", "ALLOW DENY TIMEOUT ESCALATE", "approved rejected expired unknown"),
        ("status", "0 1 2", "unknown unknown unknown"),
        ("action", "approve reject approved_with_edits", "approved rejected edited"),
    ],
)
def test_outcome_words(heading, words, outcomes, table):
    rows = [f"{word},Ana,2026-03-02T09:00:0{second}Z" for second, word in enumerate(words.split())]
    assert table(f"{heading},approver,decided_at", *rows).records["outcome"].to_list() == outcomes.split()


def test_unknown_answers_are_listed_and_the_setting_places_them(table):
    lines = ("decision,decided_at", f"ship it,{T0}", f"ship it,{T1}", f"yes,{T2}")

    assert table(*lines).account.unknown_answers == {"ship it": 2}
    placed = table(*lines, outcomes={"approved": ["Ship It"], "edited": ["yes"]})
    assert placed.records["outcome"].to_list() == ["approved", "approved", "edited"]


def test_a_request_with_no_answer_is_not_a_refusal(table):
    reading = table(
        "id,approved,status,approver,requested_at,decided_at",
        f"a,false,,,{T0},",
        f"b,,,-,{T0},N/A",
        f"c,false,expired,,{T0},{T1}",
        f"d,false,closed,Ana,{T0},{T1}",
        f"e,,closed,Ana,{T0},{T1}",
    )
    assert reading.records.sort("request_id")["outcome"].to_list() == [
        "pending",
        "pending",
        "expired",
        "rejected",
        "unknown",
    ]
    assert reading.records["approver"].count() == 2


def test_columns_that_only_share_a_name_are_not_taken(table):
    reading = table(
        "Channel,source,origin,position,outcome,status,shown,decision,decided_at",
        f"#billing,web,Berlin,3,success,200,true,approve,{T0}",
    )
    assert reading.account.columns == {"outcome": "decision", "decided_at": "decided_at"}
    assert reading.records.select("channel", "source").row(0) == ("approval", "log.csv")


@pytest.mark.parametrize("heading", ["requested_by", "user", "user_id", "actor", "assignee", "closed_by"])
def test_whoever_may_have_asked_is_not_the_approver(heading, table):
    reading = table(f"{heading},status,created_at,decided_at", f"Uma,approved,{T0},{T1}")

    assert reading.records["approver"].to_list() == [None]
    assert "requester" in reading.account.columns or f'approver = "{heading}"' in reading.account.warnings[0]


def test_a_user_named_only_once_there_is_a_decision_is_the_approver(table):
    reading = table("user,status,created_at", f"Ana,approved,{T0}", f",pending,{T1}")
    assert reading.records["approver"].to_list() == ["Ana", None]


@pytest.mark.parametrize("heading", ["Agent", "agent_id", "Agent Name", "Created by", "triggered_by"])
def test_a_guessed_requester_is_asked_about_and_accuses_nobody(heading, table):
    lines = (f"{heading},approver,status,created_at", f"ANA,Ana,approved,{T0}", f"Uma,Ana,approved,{T1}")

    reading = table(*lines)

    assert reading.records["requester"].to_list() == [None, None]
    assert f'columns = {{ requester = "{heading}" }}' in reading.account.warnings[0]
    assert table(*lines, columns={"requester": heading}).records["requester"].to_list() == ["ANA", "Uma"]
    assert table(*lines, columns={"requester": ""}).account.warnings == ()
    assert table(lines[0], lines[2]).account.warnings == ()


@pytest.mark.parametrize(("heading", "requester"), [("Submitted by", None), ("Requested by", "Ana")])
def test_only_a_plain_heading_makes_everyone_their_own_approver(heading, requester, table):
    reading = table(f"{heading},approver,status,created_at", f"Ana,Ana,approved,{T0}")

    assert reading.records["requester"].to_list() == [requester]
    assert len(reading.account.warnings) == (requester is None)


def test_a_user_beside_a_requester_could_still_be_anyone(table):
    reading = table("requester,user,status,created_at,decided_at", f"Uma,Cy,approved,{T0},{T1}")

    assert reading.records["approver"].to_list() == [None]
    assert 'approver = "user"' in reading.account.warnings[0]


@pytest.mark.parametrize("heading", ["Modified", "is_amended", "Changed?"])
def test_a_guess_at_push_back_is_asked_about_and_clears_nothing(heading, table):
    lines = (f"status,decided_at,{heading}", f"approved,{T0},Yes")

    assert table(*lines).records["outcome"].to_list() == ["approved"]
    assert f'edited = "{heading}"' in table(*lines).account.warnings[0]
    assert table(*lines, columns={"edited": heading}).records["outcome"].to_list() == ["edited"]


def test_columns_that_take_turns_are_joined(table):
    lines = (
        "status,approved_by,rejected_by,created_at,approved_at,rejected_at",
        f"approved,Ana,,{T0},{T1},",
        f"rejected,,Ben,{T0},,{T2}",
    )

    reading = table(*lines)

    assert reading.records.select("approver", "decided_at").rows() == [("Ana", utc(T1)), ("Ben", utc(T2))]
    assert table(*lines, columns=reading.account.columns).records.equals(reading.records)


def test_with_no_outcome_column_the_time_that_is_filled_is_the_outcome(table):
    reading = table("created_at,approved_at,denied_at", f"{T0},,", f"{T0},{T1},", f"{T0},,{T2}")
    assert reading.records["outcome"].to_list() == ["pending", "approved", "rejected"]


@pytest.mark.parametrize(
    ("lines", "setting", "choices"),
    [
        (("approver,reviewer,outcome,time", f"Ana,Ben,approved,{T0}"), "columns.approver", ("approver", "reviewer")),
        (("outcome,decision,time", f"approved,rejected,{T0}"), "columns.outcome", ("outcome", "decision")),
        (
            ("outcome,reviewed_at,approved_at", f"approved,{T0},{T1}"),
            "columns.decided_at",
            ("approved_at", "reviewed_at"),
        ),
        (("Urteil,Wann", f"Genehmigt,{T0}"), "columns.outcome", ("Urteil", "Wann")),
        (("outcome,Wann", f"approved,{T0}"), "columns.decided_at", ("Wann",)),
        (("outcome,decided_at", "approved,last week"), "columns.decided_at", ("outcome", "decided_at")),
    ],
)
def test_a_choice_that_is_unclear_is_left_to_the_settings(lines, setting, choices, table, tmp_path):
    with pytest.raises(MappingError, match="columns = ") as refusal:
        table(*lines)

    error = refusal.value
    assert (error.setting, error.choices, error.fields) == (setting, choices, tuple(lines[0].split(",")))
    assert error.location == str(tmp_path / "log.csv")


def test_settings_win_and_can_take_nothing(table):
    reading = table(
        "approver,Signer 2,tool,outcome,time", f"Ana,Ben,x,approved,{T0}", columns={"approver": "signer 2", "gate": ""}
    )
    assert reading.records.select("approver", "gate").row(0) == ("Ben", None)


def test_a_misspelt_field_gets_a_suggestion(table):
    with pytest.raises(MappingError, match=r'no field "Prüfr".*Did you mean "Prüfer"'):
        table("Prüfer,outcome,time", f"Ana,approved,{T0}", columns={"approver": "Prüfr"})


@pytest.mark.parametrize(
    ("setting", "hint"),
    [
        ({"columns": {"aprover": "x"}}, "nearest is approver"),
        ({"events": {"grant": ["x"]}}, "nearest is granted"),
        ({"encoding": "zip"}, "not an encoding"),
    ],
)
def test_a_misspelt_setting_is_refused(setting, hint):
    with pytest.raises(ValidationError, match=hint):
        Source(location="log.csv", **setting)


@pytest.mark.parametrize(
    "lines",
    [
        (
            "outcome,Request Date,Request Time,Decision Date,Decision Time",
            "approved,14/03/2026,9:00:01 AM,14/03/2026,9:01:31 AM",
        ),
        ("outcome,Date,Requested,Decided", "approved,2026-03-14,09:00:01,09:01:31"),
        ("outcome,Date,Time,Wait (s)", "approved,2026-03-14 00:00:00,09:01:31,90"),
        ("outcome,timestamp,elapsedMs", "approved,2026-03-14 09:01:31,90000"),
        ("outcome,requested_at,time_to_decision", "approved,2026-03-14 09:00:01,0:01:30"),
        ("outcome,decided_at,review_seconds", "approved,2026-03-14 09:01:31,90"),
        ("outcome,decided_at,wait_minutes", "approved,2026-03-14 09:01:31,1.5"),
    ],
)
def test_times_in_pieces(lines, table):
    assert table(*lines).records.select("requested_at", "decided_at").row(0) == (
        utc("2026-03-14 09:00:01"),
        utc("2026-03-14 09:01:31"),
    )


@pytest.mark.parametrize(
    ("heading", "seconds"),
    [
        ("Approver's wait (min)", 300),
        ("Délai (min)", 300),
        ("Temps d\u2019attente (s)", 5),
        ("Minute(s) waited", 300),
        ("Wait(s)", 5),
        ("ELAPSEDMS", 0.005),
        ("waitHours", 18_000),
        ("Délai", None),
        ("Approver's wait", None),
        ("Wait (µs)", None),
        ("wait_microseconds", None),
        ("Day shift wait (min)", None),
    ],
)
def test_only_one_whole_word_in_a_heading_is_its_unit(heading, seconds, table):
    reading = table(f"outcome,decided_at,{heading}", f"approved,{T1},5", columns={"elapsed": heading})

    assert waits(reading.records) == [seconds]
    assert any("duration_unit" in warning for warning in reading.account.warnings) == (seconds is None)


@pytest.mark.parametrize("answer", ["Approved", "Decision", "Response"])
def test_an_empty_column_is_not_taken_for_a_time(answer, table):
    reading = table(f"requested_at,approver,{answer},shown", f"{T0},,,")

    assert reading.account.columns.keys() == {"requested_at", "approver", "outcome", "shown"}
    assert reading.records["outcome"].to_list() == ["pending"]


def test_a_duration_needs_its_unit(table):
    lines = ("outcome,decided_at,elapsed", f"approved,{T1},90")

    assert waits(table(*lines).records) == [None]
    assert "duration_unit" in table(*lines).account.warnings[0]
    assert waits(table(*lines, duration_unit="seconds").records) == [90]


def test_whole_minutes_of_waiting_are_coarse(table):
    assert table("outcome,decided_at,wait_mins", f"approved,{T1},0").records["time_precision"].to_list() == ["minute"]


def test_a_review_time_beside_both_times_gives_the_opening(table):
    reading = table("outcome,requested_at,decided_at,dwell_ms", f"approved,{T0},{T1},30000")
    assert reading.records["opened_at"].to_list() == [utc("2026-03-02T09:01:01")]


@pytest.mark.parametrize(
    ("heading", "cell"), [("created_at", T1), ("timestamp", T1), ("latency_ms", "12"), ("duration_s", "3")]
)
def test_the_time_it_took_to_save_a_row_is_not_a_wait(heading, cell, table):
    reading = table(f"outcome,decided_at,{heading}", f"approved,{T1},{cell}")

    assert waits(reading.records) == [None]
    assert heading in reading.account.warnings[0]


def test_the_last_update_only_bounds_the_wait(table):
    records = table("status,created_at,updated_at", f"approved,{T0},{T1}", f"pending,{T2},{T2}").records
    assert records.select("decided_at", "wait_is_upper_bound").rows() == [(utc(T1), True), (None, True)]


def test_a_heading_can_say_that_times_are_in_utc(table):
    reading = table("outcome,Decided (UTC)", "approved,2026-03-02 09:00:01", timezone="Asia/Tokyo")
    assert reading.records["decided_at"].to_list() == [utc(T0)]


def test_odd_times_count_with_a_warning(table):
    reading = table(
        "outcome,requested_at,decided_at", f"approved,{T1},{T0}", f"approved,{T0},{T1}", f"approved,{T2},soon"
    )

    unreadable, early = reading.account.warnings
    assert reading.records["outcome"].to_list() == ["approved"] * 3
    assert "cannot be read" in unreadable
    assert "line 4" in unreadable
    assert "before" in early
    assert "line 2" in early


@pytest.mark.parametrize(
    ("heading", "by_rule", "by_person"),
    [
        ("auto_approved", "Yes", ""),
        ("is_human", "0", "1"),
        ("decision_source", "policy", "user"),
        ("comment", "Auto-accepted (rule)", "ok"),
    ],
)
def test_automatic_decisions(heading, by_rule, by_person, table):
    reading = table(
        f"status,time,{heading}", f"approved,{T0},{by_rule}", f"approved,{T1},{by_person}", f"auto_denied,{T2},"
    )
    assert reading.records.select("outcome", "automatic").rows() == [
        ("approved", True),
        ("approved", False),
        ("rejected", True),
    ]


def test_arguments_stand_in_for_text_that_was_not_recorded(table):
    records = table("outcome,time,args", f'approved,{T0},"{{""amount"": 9}}"').records
    assert records.select("shown", "shown_recorded").row(0) == ('{"amount": 9}', False)


def test_a_reason_is_placed_by_when_it_is_given(table):
    asked = table("status,time,reason", f"approved,{T0},Over limit", f"pending,{T1},Over limit").records
    answered = table("status,time,reason", f"approved,{T0},", f"rejected,{T1},No receipt").records
    assert (asked["policy_reason"][0], answered["comment"][1]) == ("Over limit", "No receipt")


def test_refusals_count_where_only_approvals_are_signed(table):
    reading = table("approved,approved_by,created_at,approved_at", f"true,Ana,{T0},{T1}", f"false,,{T2},")

    assert reading.records["outcome"].to_list() == ["approved", "rejected"]
    assert "refusals that name nobody" in reading.account.warnings[0]


def test_an_answer_that_is_not_understood_never_vanishes(table):
    reading = table("status,time,message", f"approved,{T0},Fine", f"hold,{T1},Too much")
    assert reading.account.unknown_answers == {"hold": 1}


def test_a_length_of_time_is_not_a_time_of_day(table):
    records = table("status,Date,Review Time", "approved,2026-03-02,0:01:35").records
    assert (waits(records), records["time_precision"][0]) == ([95], "day")


def test_of_two_outcome_columns_that_agree_the_better_understood_leads(table):
    reading = table("State,Result,time", f"Done,Approved,{T0}", f"Declined,Declined,{T1}", f"Open,,{T2}")
    assert reading.records["outcome"].to_list() == ["approved", "rejected", "pending"]


def test_a_request_whose_answer_and_time_are_not_mapped_counts_as_lost_and_a_total_does_not(tmp_path):
    text = (
        "id,action,eingang,outcome,decided_at\n"
        "1,refund,Montag,approved,2026-03-02T09:00:05Z\n"
        "2,refund,Dienstag,Offen,\n"
        "Total,,,2,\n"
    )
    account = read(write(tmp_path / "log.csv", text)).account
    assert account.skipped == {"no readable time": 1, "not about an approval": 1}


EVERY_ROLE = {
    **{name: f"{name}-1" for name in ("record_id", "request_id", "pause_id", "batch_id", "thread_id", "gate")},
    **{name: f"the {name}" for name in ("approver", "requester", "shown", "parameters", "policy_reason", "comment")},
    "requested_at": T0,
    "opened_at": T1,
    "decided_at": T2,
    "executed": "yes",
    "on_timeout": "deny",
}


@pytest.fixture(scope="module")
def with_every_role(tmp_path_factory):
    lines = [",".join(["outcome", *EVERY_ROLE]), ",".join(["approved", *EVERY_ROLE.values()])]
    path = write(tmp_path_factory.mktemp("roles") / "log.csv", lines)
    return path, read(path)


@pytest.mark.parametrize("column", EVERY_ROLE)
def test_any_column_can_be_switched_off(column, with_every_role):
    path, on = with_every_role

    off = read(path, columns={column: ""})

    assert off.records[column].item() != on.records[column].item()
    assert on.account.columns.keys() - off.account.columns.keys() == {column}


@pytest.mark.parametrize(
    ("heading", "cell", "column", "value"),
    [
        ("ID", "7", "request_id", "7"),
        ("Ticket", "T-7", "request_id", "T-7"),
        ("Timestamp", T1, "decided_at", utc(T1)),
        ("Manual", "no", "automatic", True),
        ("Decision source", "policy", "automatic", True),
        ("Executed at", T2, "executed", True),
    ],
)
def test_switching_a_column_off_leaves_it_no_other_route(heading, cell, column, value, table):
    lines = (f"outcome,requested_at,{heading}", f"approved,{T0},{cell}")

    assert table(*lines).records[column].item() == value
    assert table(*lines, columns={column: ""}).records[column].item() != value


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Edited", ("yes", "no")),
        ("Expired", ("no", "yes")),
        ("Manual", ("no", "yes")),
        ("Decision source", ("policy", "user")),
        ("Executed at", (T2, "")),
        ("dwell_seconds", ("5", "")),
        ("Status", ("closed", "withdrawn")),
        ("Event", ("decision", "heartbeat")),
        ("Reason", ("Too much", "")),
    ],
)
def test_a_field_that_changes_a_record_is_listed_and_can_be_switched_off(heading, cells, table):
    headings, rows = "id,decision,requested_at,decided_at", (f"a,approved,{T0},{T1}", f"b,,,{T2}")
    lines = (f"{headings},{heading}", *map(",".join, zip(rows, cells, strict=True)))
    without = table(headings, *rows).records

    reading = table(*lines)
    (key,) = (key for key, field in reading.account.columns.items() if field == heading)

    assert not reading.records.equals(without)
    assert table(*lines, columns={key: ""}).records.equals(without)
    assert table(*lines, columns=reading.account.columns).records.equals(reading.records)


@pytest.mark.parametrize("heading", ["Ticket", "Ticket #", "ticket_id", "Case Number", "Incident", "Issue"])
def test_a_ticket_with_one_request_is_its_id(heading, tmp_path):
    headings = f"{heading},status,created_at,decided_at"
    write(tmp_path / "a.csv", [headings, f"T-1,approved,{T0},{T1}", f"T-2,pending,{T1},"])
    write(tmp_path / "b.csv", [headings, f"T-2,rejected,{T1},{T2}"])

    assert read(tmp_path).records.select("request_id", "outcome").rows() == [("T-1", "approved"), ("T-2", "rejected")]


def test_a_ticket_with_several_requests_is_only_their_thread(table):
    reading = table("Ticket,status,decided_at", f"T-1,rejected,{T0}", f"T-1,approved,{T1}", f"T-2,approved,{T2}")
    assert (reading.account.columns.get("request_id"), reading.account.columns["thread_id"]) == (None, "Ticket")


def test_a_one_item_list_is_its_item(tmp_path):
    answers = [["Approve"], ["Reject"], "['Approve']", [False], ["Ship it"], ["Approve", "Reject"], []]
    rows = [
        {
            "decision": answer,
            "approver": '["Zo\\u00eb"]' if answer else [],
            "args": ["ls"],
            "time": f"{T0[:-3]}1{second}Z",
        }
        for second, answer in enumerate(answers)
    ]

    reading = read(write(tmp_path / "log", rows), outcomes={"edited": ['["Ship it"]']})

    outcomes = ["approved", "rejected", "approved", "rejected", "edited", "unknown", "pending"]
    assert reading.records["outcome"].to_list() == outcomes
    assert reading.records.select("approver", "parameters").row(0) == ("Zoë", '["ls"]')
    assert reading.account.unknown_answers == {'["Approve","Reject"]': 1}


def test_the_line_offered_for_unknown_answers_files_none_of_them(table):
    lines = ("decision,decided_at", f"FINAL_APPROVED,{T0}", f"approved,{T1}")
    (warning,) = warnings_on(table(*lines).account)

    pasted = table(*lines, **tomllib.loads(warning.splitlines()[-1].strip()))

    assert pasted.records["outcome"].to_list() == ["unknown", "approved"]
    assert pasted.account.unknown_answers == {"FINAL_APPROVED": 1}
