import random
import re
from dataclasses import replace
from datetime import date, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import nbinom

from oversight_health.analytics.people.approver_verdicts import judge_people
from oversight_health.analytics.people.evidence import SMALL_TEAM_SPREAD
from oversight_health.analytics.people.people_measures import funnel_limits, measure_people
from oversight_health.analytics.periods import Period
from oversight_health.analytics.windows import parts_of, pool_of, windows_of
from tests.support.approvers import colleagues, measured, stamped, worked
from tests.support.records import at, records_of, scope_of


def test_each_person_is_expected_to_push_back_as_unhurried_others_do_on_their_gates():
    refunds = worked("ana", refuses=10) + worked("ben", refuses=5) + stamped("cy")
    deploys = worked("ana", days=[21, 22], gate="deploy") + worked("dee", refuses=2, gate="deploy")

    measures = measured(refunds + deploys)

    assert measures.activity.select("approver", "pushbacks", "expected_pushbacks").rows() == [
        ("ana", 15, 30),
        ("ben", 24, 12),
        ("cy", 0, 18),
        ("dee", 60, None),
    ]
    assert measures.funnel.select("approver", "ratio").rows() == [("ana", 0.5), ("ben", 2), ("cy", 0)]


def test_decisions_that_could_not_be_refused_stay_out_of_every_rate():
    static = worked("ana", days=range(21, 29), refuses=None, refusable=False)

    ana, ben, _ = measured(worked("ana") + static + colleagues()).activity.iter_rows(named=True)

    assert (ana["decisions"], ana["rated"], ana["approval_rate"], ana["expected_pushbacks"]) == (168, 120, 0.8, 24)
    assert ben["expected_pushbacks"] == 24


def test_funnel_limits_reach_someone_with_few_decisions():
    points = pl.DataFrame({"period": "2026-03", "expected_pushbacks": [0.05, 30.0]})
    limits = funnel_limits(points, pl.DataFrame({"period": "2026-03", "spread": [SMALL_TEAM_SPREAD]}))

    first = limits.row(0, named=True)
    assert first["expected_pushbacks"] < 0.05
    assert first["low_95"] == 0
    assert first["high_95"] >= 1 / 0.05


def test_funnel_limits_reach_past_every_point_and_hold_at_least_95_percent():
    limits = measured(stamped("ana") + colleagues()).funnel_limits
    shape = 1 / SMALL_TEAM_SPREAD

    assert limits["expected_pushbacks"].max() > 24
    for expected, low, high in limits.select("expected_pushbacks", "low_95", "high_95").rows():
        inside = [count for count in range(200) if low <= count / expected <= high]
        assert 0.95 <= nbinom.pmf(inside, shape, shape / (shape + expected)).sum() < 0.995


@given(st.dates(date(2020, 1, 1), date(2026, 1, 1)), st.integers(0, 200))
def test_windows_cover_a_closed_period_and_never_pass_its_end(first, days):
    period = Period.between(first, first + timedelta(days=days))

    windows = windows_of(period, today=date(2030, 1, 1))
    parts = parts_of(period, windows)

    assert windows[-1].last == period.last
    assert sum(part.days for part in parts) == period.days
    assert all(window.contains(part) for window, part in zip(windows, parts, strict=True))
    pool = pool_of(windows[-1])
    assert sum(span.days for span in pool) == (period.last - pool[0].first).days + 1


def untidy_team(seed):
    """Up to fourteen people over four months, with every kind of row and time mixed in."""
    dice, rows = random.Random(seed), []
    for person in range(dice.choice([1, 2, 5, 14])):
        strictness, volume = dice.uniform(0, 0.4), dice.choice([1, 8, 8])
        for month in range(1, 5):
            stamps = dice.choice([0, 0, 0.5, 1])
            for day in dice.sample(range(1, 29), volume):
                clock = at(f"2026-{month:02d}-{day:02d}T23:55")
                for _ in range(dice.randint(1, 12)):
                    looks = dice.random() >= stamps
                    spent = timedelta(seconds=dice.expovariate(1 / (60 if looks else 3)) * (dice.random() > 0.05))
                    clock += spent
                    outcome = "rejected" if looks and dice.random() < strictness else "approved"
                    rows.append(
                        {
                            "approver": f"person {person}" if dice.random() > 0.02 else None,
                            "gate": dice.choice("abc"),
                            "outcome": outcome if dice.random() > 0.02 else "unknown",
                            "requested_at": clock - timedelta(hours=dice.expovariate(1 / 20)),
                            "opened_at": clock - spent * dice.choice([1, 5]) if dice.random() < 0.3 else None,
                            "decided_at": clock,
                            "shown_words": dice.choice([None, 10, 47, 133, 301]),
                            "refusable": dice.random() > 0.05,
                        }
                    )
    return records_of(rows)


def everything_about(records, label):
    scope = scope_of(records, label)
    measures = measure_people(scope)
    judgement = judge_people(measures, scope, scope.policy)
    frames = (measures.activity, measures.funnel, measures.funnel_limits)
    return (
        judgement.approvers[label],
        [(finding, finding.record_ids.to_list()) for finding in judgement.findings if finding.period == label],
        [frame.filter(period=label).rows() for frame in frames],
    )


@settings(max_examples=6, deadline=None)
@given(st.integers(0, 10_000))
@pytest.mark.parametrize("label", ["2026-01", "2026-03", "2026-W11", "2026-01-20..2026-03-10"])
def test_neither_row_order_nor_later_decisions_change_a_closed_period(label, seed):
    records = untidy_team(seed)
    by_its_end = records.filter(pl.col("decided_at") < Period.parse(label).end("UTC"))

    assert everything_about(records.sample(fraction=1, shuffle=True, seed=seed), label) == everything_about(
        by_its_end, label
    )


@settings(max_examples=6, deadline=None)
@given(st.integers(0, 10_000))
def test_everyone_is_listed_with_reasons_and_an_alert_always_shows_both_kinds_of_evidence(seed):
    scope = scope_of(untidy_team(seed))
    everything = replace(Period.parse("2026-01-01..2026-04-30"), label="all")
    scope = replace(scope, periods=(*scope.periods, everything))

    judgement = judge_people(measure_people(scope), scope, scope.policy)

    for period in scope.periods:
        decided = scope.decisions.filter(pl.col("day").is_between(period.first, period.last))["approver"].drop_nulls()
        verdicts = judgement.approvers[period.label]
        assert {each.approver: each.decisions for each in verdicts} == dict(decided.value_counts().rows())
        assert all(each.reasons for each in verdicts)
    for finding in judgement.findings:
        if finding.severity == "alert":
            assert re.search(r"[1-9]\d* of \d+ timed decisions", finding.message)
            assert "push-back" in finding.message
