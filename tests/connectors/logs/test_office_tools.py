"""The headings and habits of ticket systems, forms, chat tools and hand-made sheets."""

import pytest

from tests.support.logs import read, waits, write

T0, T1, LATER = "2026-03-02 09:00:11", "2026-03-02 09:01:11", "2026-03-06 12:00:05"


@pytest.fixture
def table(tmp_path):
    return lambda *lines: read(write(tmp_path / "log.csv", list(lines)))


@pytest.mark.parametrize(
    "lines",
    [
        ["state,approver,sys_created_on,sys_updated_on", f"Approved,Ana,{T0},{T1}"],
        ["Status,Approval status,Created at,Updated at,Solved at", f"Solved,Approved,{T0},{LATER},{T1}"],
        ["ticket_id,status,changed_by,changed_at", f"T1,pending,bot,{T0}", f"T1,approved,Ana,{T1}"],
        ["Requested,Timestamp,Do you approve this action?", f"{T0},{T1},Yes"],
        ["Approved,Created,Reviewed at", f"checked,{T0},{T1}"],
        ["Decision;Requested;Decided;Amount, net, rounded, in EUR, monthly", f"Approved;{T0};{T1};1,50"],
        ['"Final\nDecision";"Requested\nat";"Decided\nat"', f"Approved;{T0};{T1}"],
        ['Disk 5";Decision;Requested;Decided;Disk 3"', f"a;Approved;{T0};{T1};b"],
    ],
)
def test_an_export_is_read_with_no_settings(lines, table):
    records = table(*lines).records

    assert (records["outcome"].to_list(), waits(records)) == (["approved"], [60])


def test_emoji_and_ticket_states_are_outcomes(table):
    words = {
        ":white_check_mark:": "approved",
        ":x:": "rejected",
        "✔\ufe0f": "approved",
        "👎🏽": "rejected",
        "✅ Approved": "approved",
        "Not approved 🚫": "rejected",
        "No Longer Required": "abandoned",
        "Not Yet Requested": "pending",
        "🤔": "unknown",
    }

    reading = table("Decision,Time", *(f"{word},2026-03-02 09:0{minute}:11" for minute, word in enumerate(words)))

    assert reading.records["outcome"].to_list() == list(words.values())


@pytest.mark.parametrize(
    ("asked", "decided", "precision"),
    [("00:00", "00:04", "second"), ("00:00", "01:00", "minute"), ("00:56", "01:00", "minute")],
)
def test_requests_on_the_hour_do_not_hide_quick_decisions(asked, decided, precision, table):
    rows = (f"approved,2026-03-02T{hour}:{asked}Z,2026-03-02T{hour}:{decided}Z" for hour in (10, 11, 12))

    assert set(table("outcome,requested_at,decided_at", *rows).records["time_precision"]) == {precision}


def test_spare_rows_and_repeated_headings_lose_nothing(table):
    headings = "Approved?,Reviewer,Reviewed"

    account = table(headings, f"TRUE,Ana,{T0}", headings, f"FALSE,Ben,{T1}", "FALSE,,", "FALSE,,").account

    assert (account.records, account.rows_lost) == (2, 0)


@pytest.mark.parametrize(
    ("lines", "warning"),
    [
        (["Approved,Reviewer,Reviewed", f"checked,Ana,{T0}", f",Ben,{T1}"], "1 of 2 records seem decided"),
        (["outcome,decided_at,planted", f"approved,{T0},decoy"], '"planted" could not be read'),
        (["outcome,decided_at,tool", f"approved,{T0},refund", f"approved,{T1},Refund"], '"Refund", "refund"'),
    ],
)
def test_a_mark_that_could_change_the_figures_is_pointed_out(lines, warning, table):
    assert warning in table(*lines).account.warnings[0]
