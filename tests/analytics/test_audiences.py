from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import date

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from oversight_health.analytics.assessment import judge, measure
from oversight_health.analytics.audiences.audience import Audience
from oversight_health.analytics.audiences.excerpt import seen_by
from oversight_health.analytics.audiences.groups import SMALL_TEAMS, Groups
from oversight_health.analytics.audiences.omitting import only
from oversight_health.analytics.periods import Period
from oversight_health.analytics.policy import Policy
from tests.support.records import LATER, at, records_of, roster_of, scope_of

MARCH = Period.parse("2026-03")
PERIODS = [*map(Period.parse, ["2026-02", "2026-03", "2026-Q1", "2026-02-01..2026-03-31", "2026-02-01..2026-03-05"])]


def decided(gate, people, day="2026-03-10"):
    return [{"gate": gate, "approver": name, "decided_at": at(f"{day}T10:00", 90 * n)} for n, name in enumerate(people)]


def shown(rows, period=MARCH, **options):
    groups = Groups(scope_of(records_of(rows), **options), 5)
    return {gate for gate in {None, *(row["gate"] for row in rows)} if groups.shows(period, gate)}


@pytest.mark.parametrize(
    ("gates", "expected"),
    [
        ({"a": "ABCDE", "b": "FGHIJ"}, {None, "a", "b"}),
        ({"a": "ABCD"}, set()),
        ({"a": "ABCDE", "b": "FG", "c": "HIJ"}, {None, "a"}),
        # The whole queue less both large gates would be Z.
        ({"a": "ABCDE", "b": "FGHIJK", "c": "Z"}, {None, "b"}),
        ({"a": "A" * 40 + "BCDE"}, set()),
        ({"a": [None] * 3}, {None, "a"}),
        ({"a": [None] * 3, "b": "Z"}, {"a"}),
    ],
)
def test_figures_are_shown_for_groups_that_leave_a_group(gates, expected):
    assert shown([row for gate, people in gates.items() for row in decided(gate, people)]) == expected


def test_only_whole_months_that_have_ended_have_figures():
    rows = decided("a", "ABCDE")
    assert shown(rows, Period.parse("2026-Q1")) == {None, "a"}
    assert shown(rows, Period.parse("2026-03-01..2026-03-30")) == set()
    assert shown(rows, as_of=at("2026-03-31T23:00")) == set()
    assert shown(rows + decided("a", "A", "2026-02-10"), Period.parse("2026-Q1")) == set()


_CELL = st.tuples(st.sampled_from("abc"), st.sampled_from(["2026-02-10", "2026-03-03", "2026-03-20"]))
_STAFF = st.lists(st.sampled_from(["ABC", "DEF", "GHI", "A", "D", "J"]), min_size=1, max_size=3).map("".join)


@settings(max_examples=40)
@given(st.dictionaries(_CELL, _STAFF, min_size=1))
def test_no_sum_or_difference_of_what_is_shown_is_about_too_few(cells):
    rows = [row for (gate, day), people in cells.items() for row in decided(gate, people, day)]
    team_of = dict(zip("ABCDEFGHI", "XXXYYYZZZ", strict=True))
    roster = [{"approver": name, "team": team} for name, team in team_of.items()]
    groups = Groups(scope_of(records_of(rows), roster=roster), 3)
    teams = set(groups.teams.select("period", "team").rows())
    # Decisions that are in exactly the same figures are all that any arithmetic on those can single out.
    alike = defaultdict(set)
    for row in rows:
        day, name = row["decided_at"].date(), row["approver"]
        periods = [it for it in PERIODS if it.first <= day <= it.last]
        figures = {(it, gate) for it in periods for gate in (None, row["gate"]) if groups.shows(it, gate)}
        own, rest = ((f"{day:%Y-%m}", team) for team in (team_of.get(name), SMALL_TEAMS))
        alike[frozenset(figures | ({own} & teams or {rest} & teams))].add(name)
    assert all(len(people) >= 3 for figures, people in alike.items() if figures)


def test_a_team_is_shown_unless_a_gate_less_the_team_is_one_outsider():
    roster = [
        {"approver": name, "team": team} for team, names in {"X": "ABCDE", "Y": "FGHIJ"}.items() for name in names
    ]

    def teams(rows):
        return Groups(scope_of(records_of(rows), roster=roster), 5).teams.select("team", "people").rows()

    assert teams(decided("a", "ABCDE") + decided("b", "FGHIJ")) == [("X", 5), ("Y", 5)]
    assert teams(decided("a", "ABCDEF") + decided("b", "FGHIJ")) == [(SMALL_TEAMS, 10)]


def assessed(rows, roster=(), period="2026-Q1"):
    return judge(measure(records_of(rows), Policy(), roster_of(roster), (), LATER, period), Policy())


def test_a_manager_sees_someone_only_for_their_time_in_the_team():
    roster = [
        {"approver": "Ana", "team": "Finance", "valid_to": date(2026, 2, 14)},
        {"approver": "Ana", "team": "Support", "valid_from": date(2026, 2, 15)},
    ]
    days = ["2026-01-10", "2026-02-10", "2026-02-20", "2026-03-10"]
    whole = assessed([row for day in days for row in decided("a", ["Ana", "Ben"], day)], roster)
    seen = seen_by(whole, Audience("manager", frozenset({"support"})))
    assert seen.records.select("approver", pl.col("day").cast(pl.String)).rows() == [("Ana", day) for day in days[2:]]
    assert [label for label, verdict in seen.verdicts.items() if verdict.approvers] == ["2026-03"]
    assert seen.measures.workload.weeks["decisions"].sum() == 2


def test_a_kind_of_finding_that_nobody_has_declared_keeps_its_severity_and_loses_its_words():
    whole = assessed([row | {"requester": "Ana"} for row in decided("a", ["Ana"])], period="2026-03")
    [verdict] = whole.periods
    new = replace(verdict.findings[0], kind="new", approver=None, message="Secret.", reasons=("Secret.",))
    whole = replace(whole, verdicts={**whole.verdicts, verdict.label: replace(verdict, findings=(new,))})
    [finding] = seen_by(whole, Audience("viewer")).periods[0].findings
    assert (finding.severity, "Secret" in repr(finding)) == ("alert", False)


def test_a_part_that_is_not_named_is_empty():
    @dataclass(frozen=True)
    class Inner:
        names: tuple[str, ...]

    @dataclass(frozen=True)
    class Outer:
        total: int
        rows: pl.DataFrame
        by_name: dict[str, int]
        inner: Inner
        perhaps: Inner | None

    copy = only(Outer(3, pl.DataFrame({"name": ["Ana"]}), {"Ana": 1}, Inner(("Ana",)), Inner(("Ana",))), "total")
    assert (copy.total, copy.rows.shape, copy.by_name, copy.inner, copy.perhaps) == (3, (0, 1), {}, Inner(()), None)
