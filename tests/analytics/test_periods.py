from datetime import date

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oversight_health.analytics.periods import Period, by_period, periods_between, rolled_up
from oversight_health.connectors.errors import SettingsError


@pytest.mark.parametrize(
    ("text", "first", "last", "title", "previous"),
    [
        ("2024-02", "2024-02-01", "2024-02-29", "February 2024", "2024-01"),
        ("2026-q1", "2026-01-01", "2026-03-31", "Q1 2026", "2025-Q4"),
        ("2026-W01", "2025-12-29", "2026-01-04", "29 Dec 2025 to 4 Jan 2026", "2025-W52"),
        ("2026-03-06..2026-03-15", "2026-03-06", "2026-03-15", "6 Mar 2026 to 15 Mar 2026", "2026-02-24..2026-03-05"),
    ],
)
def test_each_way_to_write_a_period(text, first, last, title, previous):
    period = Period.parse(text)
    assert (str(period.first), str(period.last), period.title, period.previous.label) == (first, last, title, previous)


@pytest.mark.parametrize("text", ["March", "2026-13", "2026-Q5", "9999-12", "0001-01", "", "2026-03-15..2026-03-01"])
def test_anything_else_is_refused(text):
    with pytest.raises(SettingsError, match=r"Write 2026-03|earlier day first"):
        Period.parse(text)


@given(st.dates(date(2000, 1, 1), date(2040, 1, 1)), st.sampled_from(["month", "week"]))
def test_a_label_reads_back_as_its_period(day, step):
    (period,) = periods_between(day, day, step)
    assert period.first <= day <= period.last
    assert Period.parse(period.label) == period


DAYS = st.dates(date(2026, 1, 1), date(2026, 1, 20))


@given(st.lists(DAYS), st.lists(st.tuples(DAYS, DAYS).map(sorted), min_size=1, max_size=4))
def test_rolled_up_rows_add_up_to_each_period_however_they_overlap(days, spans):
    periods = {Period.between(*span) for span in spans}
    runs = rolled_up(pl.DataFrame({"day": days}, {"day": pl.Date}), periods, count=pl.len())
    totals = dict(by_period(runs, periods).group_by("period").agg(pl.sum("count")).rows())
    for period in periods:
        assert totals.get(period.label, 0) == sum(period.first <= day <= period.last for day in days)
