from collections import Counter
from datetime import date, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oversight_health.analytics.presentation.advice_tables import headline
from tests.support.gate_traffic import adviser_on
from tests.support.records import at, records_of

WEEKDAYS = [day for number in range(181) if (day := date(2025, 1, 1) + timedelta(days=number)).weekday() < 5]
JUNE = [day for day in WEEKDAYS if day.month == 6]


def work(approver, gate, a_day, seconds=60, days=JUNE):
    start = 8 if gate == "refund" else 13
    return [
        {
            "approver": approver,
            "gate": gate,
            "requested_at": at(f"{day}T07:00", number * 7),
            "opened_at": at(f"{day}T{start:02}:00", number * 250),
            "decided_at": at(f"{day}T{start:02}:00", number * 250 + seconds),
        }
        for day in days
        for number in range(a_day)
    ]


def advice_on(*works, **options):
    return adviser_on(records_of([row for rows in works for row in rows]), **options).advise()


def staff(**people):
    return [{"approver": name, "role": role, "capacity": capacity} for name, (role, capacity) in people.items()]


def test_work_moves_to_who_holds_the_role_and_has_room():
    advice = advice_on(
        work("Ana", "refund", 14),
        work("Ben", "refund", 2),
        work("Cai", "deploy", 1),
        roster=staff(Ana=("support", 10), Ben=("support", 10), Cai=("platform", 10)),
        gates={"refund": {"roles": ["support"]}},
    )
    [change] = advice.summary.changes
    assert (change.what, change.hours_saved) == (
        "Move 6 requests a day at refund from Ana to Ben",
        pytest.approx(6 * 21 / 60),
    )
    assert [(it.approver, it.before, it.after) for it in advice.summary.loads] == [("Ana", 1.4, 0.8), ("Ben", 0.2, 0.8)]


def test_a_gate_that_is_slow_to_review_fills_its_taker_sooner():
    def moved(seconds):
        people = staff(Ana=("support", 10), Ben=("support", 10), Cai=("platform", 60))
        works = work("Ana", "refund", 20, seconds), work("Ben", "refund", 1, seconds), work("Cai", "deploy", 40)
        return advice_on(*works, roster=people, gates={"refund": {"roles": ["support"]}}).moves[0].a_day

    assert (moved(60), moved(240)) == (9, 4)


def test_nothing_moves_to_someone_who_stamps():
    advice = advice_on(work("Ana", "refund", 50), work("Sam", "refund", 5, seconds=1))
    assert (advice.moves, advice.summary.loads[0].after > 1) == ((), True)


def test_a_role_holder_who_decided_nothing_can_take_work():
    people = staff(Ana=("support", 10), Ben=("support", 10))
    [move] = advice_on(work("Ana", "refund", 12), roster=people, gates={"refund": {"roles": ["support"]}}).moves
    assert (move.taker, move.a_day) == ("Ben", 6)


def test_where_nobody_has_room_the_headline_says_so():
    said = headline(advice_on(work("Ana", "refund", 50), work("Ben", "refund", 50)).summary)
    assert said.endswith("support no rule, batch or move. Sharing the work leaves 2 people over capacity.")


def test_a_week_names_nobody_who_decided_only_before_it():
    advice = advice_on(work("Ana", "refund", 50), work("Ben", "refund", 1, days=JUNE[:10]), period="2025-W26")
    assert [it.taker for it in advice.moves] == ["another colleague"]
    assert "Ben" not in str(advice.summary)


def test_a_gates_own_limit_is_kept_to():
    advice = advice_on(work("Ana", "refund", 8), work("Ben", "refund", 1), gates={"refund": {"decisions_per_day": 5}})
    assert [it.a_day for it in advice.moves] in ([3], [4])


@settings(derandomize=True, max_examples=6, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 14), st.integers(1, 9), st.integers(4, 20)), min_size=3, max_size=4))
def test_no_move_overloads_its_taker_or_gives_what_is_not_there(people):
    names = ["Ana", "Ben", "Cai", "Dee"]
    counts = {
        (name, gate): it[place]
        for name, it in zip(names, people, strict=False)
        for place, gate in enumerate(["refund", "deploy"])
    }
    works = (work(*place, count, 30 if "refund" in place else 120) for place, count in counts.items())
    advice = advice_on(*works, roster=staff(**{name: (None, it[2]) for name, it in zip(names, people, strict=False)}))
    given_away = Counter()
    for move in advice.moves:
        given_away[move.giver, move.gate] += move.a_day
    assert all(count <= counts[place] for place, count in given_away.items())
    assert all(it.after <= max(it.before, 1) + 1e-9 for it in advice.summary.loads)


def test_growth_gives_the_people_needed():
    months = (
        work("Ana", "refund", 5 * month, days=[it for it in WEEKDAYS if it.month == month]) for month in range(1, 7)
    )
    [need] = advice_on(*months, roster=staff(Ana=(None, 10))).summary.staffing
    assert (need.people, need.decisions_a_day, need.growth, need.needed_now, need.needed_later) == (1, 30, 5, 4, 8)


def threads(seconds, **fields):
    """Twelve threads, each with a request at these times."""
    return [
        {
            "thread_id": f"t{day}",
            "requested_at": at(f"{day}T09:00", second),
            "decided_at": at(f"{day}T09:00", second + 30),
            **{name: value(day) if callable(value) else value for name, value in fields.items()},
        }
        for day in JUNE[:12]
        for second in seconds
    ]


@pytest.mark.parametrize(
    ("rows", "stakes", "saved"),
    [
        (threads([0, 60, 120]), "costly", [24]),
        (threads([0, 200, 400, 600, 3000]), "costly", [12]),
        (threads([0, 400, 800]), "costly", []),
        (threads([0, 60, 120]), "irreversible", []),
        (threads([0, 60, 120], pause_id=str), "costly", []),
        (threads([0, 60, 120], request_id=str), "costly", []),
        (threads([0, 60, 120], outcome="rejected"), "costly", []),
        (threads([0, 60, 120], thread_id=None), "costly", []),
    ],
)
def test_requests_close_together_in_a_thread_are_batched(rows, stakes, saved):
    advice = advice_on(rows, gates={"refund": {"reversibility": stakes}})
    assert [it.interruptions_saved for it in advice.batches] == saved


def test_advice_is_ranked_by_hours_saved():
    advice = advice_on(threads([0, 60, 120], gate="email"), work("Ana", "refund", 50), work("Ben", "refund", 1))
    assert [it.kind for it in advice.summary.changes if it.kind != "ask_when"] == ["move", "batch"]
