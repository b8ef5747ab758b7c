from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oversight_health.analytics.periods import Period
from oversight_health.analytics.presentation.period_words import period_in_words
from oversight_health.connectors.errors import SettingsError

NEWEST, TODAY = date(2026, 6, 30), date(2026, 8, 3)


@pytest.mark.parametrize(
    ("text", "label"),
    [
        *(("April", "2026-04"), (" sept ", "2025-09"), ("Apr 2024", "2024-04"), ("q2", "2026-Q2"), ("Q4", "2025-Q4")),
        *(("last month", "2026-07"), ("All time", "all"), ("2026-W11", "2026-W11"), ("2026-3", "2026-03")),
        *(("2025", "2025-01-01..2025-12-31"), ("17 Jun", "2026-06-17..2026-06-17")),
        *(("Nov to Feb", "2025-11-01..2026-02-28"), ("2026-03-01..2026-03-15", "2026-03-01..2026-03-15")),
    ],
)
def test_a_period_is_read_as_people_write_it(text, label):
    assert period_in_words(text, NEWEST, TODAY) == label


@pytest.mark.parametrize("text", ["", "Ma", "31 Feb", "0000", "9999", "Dec 9999", "Q5", "May 2026 to May 2025", "a..b"])
def test_anything_else_is_refused(text):
    with pytest.raises(SettingsError, match=r"is not a period|earlier day first"):
        period_in_words(text, NEWEST, TODAY)


@given(st.dates(date(2000, 1, 1), date(2040, 1, 1)), st.sampled_from([Period.month, Period.quarter, Period.week]))
def test_a_title_reads_back_as_its_days(day, kind):
    read = Period.parse(period_in_words(kind(day).title, NEWEST, TODAY))
    assert (read.first, read.last) == (kind(day).first, kind(day).last)
