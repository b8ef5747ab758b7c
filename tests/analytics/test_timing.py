from tests.support.records import at, records_of, scope_of

NINE = "2026-03-02T09:00"


def timing(rows, *columns):
    filled = [{"approver": "ana", "requested_at": at(NINE, -7200), "shown_words": 100} | row for row in rows]
    return scope_of(records_of(filled)).records.select(columns).rows()


def test_review_time_is_the_tightest_of_its_three_bounds():
    rows = [
        {"decided_at": at(NINE)},
        {"decided_at": at(NINE, 5), "gate": "email", "channel": "help", "outcome": "responded"},
        {"decided_at": at(NINE, 8)},
        {"decided_at": at(NINE, 1000), "opened_at": at(NINE, 960)},
        {"decided_at": at(NINE, 3000), "requested_at": at(NINE, 2980)},
    ]
    assert timing(rows, "review_seconds", "timed", "fast") == [
        (7200, False, False),
        (5, True, False),
        (3, True, True),
        (40, True, False),
        (20, True, False),
    ]


def test_other_people_and_rules_leave_no_gap():
    rows = [
        {"decided_at": at(NINE), "approver": "ben"},
        {"decided_at": at(NINE, 1), "automatic": True},
        {"decided_at": at(NINE, 2)},
    ]
    assert timing(rows, "gap_seconds") == [(None,)] * 3


def test_one_answer_has_one_review_time_set_against_all_its_words():
    rows = [{"decided_at": at(NINE)}, *[{"decided_at": at(NINE, 30)}] * 3]
    assert timing(rows, "review_seconds", "skim_seconds", "fast")[1:] == [(30, 36, True), *[(30, 36, False)] * 2]


def test_a_decision_dated_before_its_request_has_no_wait():
    assert timing([{"decided_at": at(NINE, -9000)}], "decision", "wait_seconds", "machine") == [(True, None, False)]


def test_gaps_in_a_busy_queue_without_names_say_nothing():
    rows = [{"approver": None, "decided_at": at(NINE, 5 * number)} for number in range(400)]
    assert set(timing(rows, "fast")) == {(False,)}
    assert timing(rows[:50], "fast").count((True,)) == 49
