from datetime import UTC, datetime, timedelta, timezone
from types import SimpleNamespace

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from oversight_health.analytics.timing import with_timing
from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.logs.cells import date_order
from oversight_health.connectors.logs.cells.dates import read_times
from oversight_health.connectors.logs.cells.durations import read_durations
from oversight_health.connectors.source_settings import ReadSettings
from tests.support.logs import read, utc, waits, write


def times(cells, zone="UTC", order=None, parts=None):
    return read_times(pl.Series(cells, dtype=pl.String), pl.Series(parts or [""] * len(cells)), zone, order, "When")


@pytest.mark.parametrize(
    "text",
    [
        *("2026-03-14T15:09:26Z", "2026-03-14 15:09:26", "2026-03-14T16:09:26+01:00", "2026-03-14 20:39:26+0530"),
        *("2026-03-14 10:09:26-05", "2026-03-14 15:09:26,000", "2026-03-14 15:09:26 UTC", "2026-03-14t15:09:26z"),
        *("2026-03-14 15:09:26.000000000 +0000 UTC", "2026-03-14T16:09:26+01:00[Europe/Berlin]", "2026/3/14 15:09:26"),
        *("20260314T150926Z", "20260314150926", "2026年3月14日 15:09:26", "2026-03-14 11:09:26 EDT"),
        *("1773500966", "1773500966.0", "1773500966000", "1773500966000000", "1773500966000000000"),
        *("46095.6315509259", "46095,63155", "14/03/2026 15:09:26", "14.03.2026, 15.09.26", "14-3-26 15:09:26"),
        *("3/14/2026 3:09:26 PM", "3/14/26, 3:09:26\u202fp.m.", "14 March 2026 15:09:26", "14-Mar-26 15:09:26"),
        *("March 14th, 2026 at 3:09:26pm", "Sat, 14 Mar 2026 15:09:26 GMT", "Sat Mar 14 15:09:26 UTC 2026"),
        *("14. März 2026 15:09:26", "14/Mar/2026:15:09:26 +0000", "Sat Mar 14 2026 16:09:26 GMT+0100 (Central Time)"),
    ],
)
def test_spellings_of_one_moment(text):
    assert times([text, None])["moment"].to_list() == [utc("2026-03-14T15:09:26"), None]


@pytest.mark.parametrize(
    "text",
    [
        *("yesterday", "12", "2026", "15:09", "2026-02-30", "2026-03-14 25:00", "2026-03-14 15", "1.7735E+12", "14/03"),
        *("2026-03-14 15:09:26 IST", "2026-03-14 15:61", "2026-03-14 13:00 AM", "14 Smarch 2026", "inf", "1/2/3"),
    ],
)
def test_what_is_no_time_is_unreadable(text):
    assert times([text]).select("moment", "unreadable").row(0) == (None, True)


@pytest.mark.parametrize("text", ["0", "0001-01-01T00:00:00Z", "1970-01-01 00:00:00", "9999-12-31", "0000-00-00"])
def test_a_stand_in_for_no_time_is_empty(text):
    assert times([text]).select("moment", "unreadable").row(0) == (None, False)


def test_midnight_and_noon():
    assert times(["3/14/2026 12:05 AM", "3/14/2026 12:05 PM"])["moment"].dt.hour().to_list() == [0, 12]


@pytest.mark.parametrize(("other", "month"), [("13/03/2026", 4), ("03/13/2026", 3)])
def test_one_date_settles_the_order_of_its_column(other, month):
    assert times(["03/04/2026", other])["moment"][0].month == month


def test_each_file_has_its_own_order_and_lends_it_only_when_all_agree():
    assert times(["13/03/2026", "01/04/2026"], parts=["a", "b"])["moment"][1] == utc("2026-04-01")
    both = times(["13/03/2026", "01/04/2026", "03/13/2026", "04/01/2026"], parts=list("aabb"))
    assert both["moment"].to_list() == [utc("2026-03-13"), utc("2026-04-01")] * 2
    with pytest.raises(MappingError, match="could be day-first or month-first"):
        times(["13/03/2026", "03/13/2026", "04/01/2026"], parts=list("abc"))


@pytest.mark.parametrize(
    ("cells", "order", "message"),
    [
        (["03/04/2026", "05/04/2026"], None, "could be day-first or month-first"),
        (["13/04/2026", "04/13/2026"], None, "holds both"),
        (["04/13/2026", "04/05/2026"], "day-first", "is not day-first"),
    ],
)
def test_an_unclear_order_names_the_column_and_the_setting(cells, order, message):
    with pytest.raises(MappingError, match=message) as refusal:
        times(cells, order=order)
    assert "When" in str(refusal.value)
    assert refusal.value.setting == "date_order"


def log_of(path, pattern, days):
    return write(path, ["outcome,decided_at", *(f"approved,{utc(day):{pattern}} 09:00:07" for day in days)])


DAY_FIRST, MONTH_FIRST = "%d/%m/%Y", "%m/%d/%Y"
SEPTEMBER = [f"2025-09-{day:02}" for day in range(1, 29)]
SHORT_FILES = [
    [f"2025-10-{day:02}" for day in range(1, 10)],
    ["2025-02-02", "2025-02-03"],
    ["2025-03-02", "2025-10-01", "2025-10-06", "2025-10-12"],
    ["2025-10-02"],
]


@pytest.mark.parametrize("days", SHORT_FILES)
@pytest.mark.parametrize("is_set", [False, True])
@pytest.mark.parametrize(
    ("usual", "odd"), [("day-first", "month-first"), ("month-first", "day-first")], ids=["day", "month"]
)
def test_a_short_file_follows_the_others_unless_it_plainly_has_the_other_order(usual, odd, is_set, days, tmp_path):
    patterns, order = {"day-first": DAY_FIRST, "month-first": MONTH_FIRST}, usual if is_set else None

    def days_in(folder, **source):
        reading = read(tmp_path / folder, ReadSettings(date_order=order), **source)
        return sorted(reading.records["decided_at"].dt.date().cast(pl.String))

    log_of(tmp_path / "logs/long.csv", patterns[usual], SEPTEMBER)
    log_of(tmp_path / "logs/short.csv", patterns[usual], days)
    assert days_in("logs") == sorted(SEPTEMBER + days)

    short = log_of(tmp_path / "logs/short.csv", patterns[odd], days)
    with pytest.raises(MappingError, match=f'in short.csv, .* seem to be {odd}.* Move it .* date_order = "{odd}"'):
        days_in("logs")

    (tmp_path / "apart").mkdir()
    short.rename(tmp_path / "apart/short.csv")
    assert (days_in("logs"), days_in("apart", date_order=odd)) == (SEPTEMBER, days)


def test_an_order_that_puts_a_file_in_the_future_is_not_lent(monkeypatch):
    monkeypatch.setattr(date_order, "datetime", SimpleNamespace(now=lambda _: utc("2026-03-20")))

    with pytest.raises(MappingError, match="seem to be month-first"):
        times(["13/02/2026", "03/04/2026"], parts=["a", "b"])
    assert times(["13/02/2026", "04/03/2026"], parts=["a", "b"])["moment"][1] == utc("2026-03-04")


def test_a_year_of_daily_files_needs_no_question():
    days = [utc("2025-01-01") + timedelta(days=number) for number in range(365)]
    cells = [f"{day:{DAY_FIRST}}" for day in days]

    assert times(cells, parts=cells)["moment"].to_list() == days


def test_the_setting_settles_the_order():
    assert times(["03/04/2026"], order="month-first")["moment"][0] == utc("2026-03-04")


def test_a_two_digit_year_in_front_is_not_taken_for_a_day():
    with pytest.raises(MappingError, match="two-digit year"):
        times([f"26-03-{day}" for day in range(10, 20)])


def test_times_with_no_offset_are_local_and_others_are_not():
    cells = [
        "2026-01-10 12:00:01",
        "2026-07-10 12:00:01",
        "2026-07-10T12:00:01Z",
        "1783684801",
        "2026-07-10 12:00:01 BST",
    ]
    assert times(cells, "Europe/London")["moment"].dt.hour().to_list() == [12, 11, 12, 12, 11]


def test_waits_across_clock_changes(tmp_path):
    log = """outcome,requested_at,decided_at
approved,2026-03-29 01:59:30,2026-03-29 03:00:30
approved,2026-03-29 01:59:31,2026-03-29 02:30:31
approved,2026-10-25 02:50:05,2026-10-25 02:10:05
"""
    reading = read(write(tmp_path / "log.csv", log), ReadSettings(timezone="Europe/Berlin"))

    assert waits(reading.records) == [60, 31 * 60, 20 * 60]
    assert reading.account.warnings == ()


# Berlin's clocks went back at 03:00. Each of the middle three could have taken seconds, or an hour more.
AROUND_THE_REPEAT = [
    ("01:50:01", "01:50:41"),
    ("01:59:58", "02:00:01"),
    ("02:10:01", "02:10:03"),
    ("02:10:02", "02:10:05"),
    ("03:30:01", "03:30:04"),
]


def review_times(path):
    reading = read(path, timezone="Europe/Berlin")
    rows = with_timing(
        reading.records.sort("decided_at").with_columns(day=pl.col("decided_at").dt.date(), shared=False)
    )
    return rows.select("review_seconds", "gap_seconds").rows(), reading.account.warnings


@pytest.mark.parametrize("shape", ["two times", "events", "a time and a wait"])
def test_a_time_in_the_repeated_hour_gives_no_review_time_or_gap(shape, tmp_path):
    headings, row = {
        "two times": ("id,approver,outcome,requested_at,decided_at", "{0},Ana,approved,{1},{2}"),
        "events": ("request_id,approver,event,time", "{0},,approval_requested,{1}\n{0},Ana,approval_granted,{2}"),
        "a time and a wait": ("id,approver,outcome,decided_at,wait_seconds", "{0},Ana,approved,{2},{3}"),
    }[shape]
    pairs = [[f"2025-10-26 {clock}" for clock in pair] for pair in AROUND_THE_REPEAT]
    lines = [row.format(f"r{n}", one, other, (utc(other) - utc(one)).seconds) for n, (one, other) in enumerate(pairs)]

    timed, (warning,) = review_times(write(tmp_path / "log.csv", [headings, *lines]))

    assert timed == [(40, None), *[(None, None)] * 3, (3, 2 * 3600 + 39 * 60 + 23)]
    assert warning.startswith("3 of 5 records were decided in the hour that the clocks repeated.")


def test_a_decision_worked_out_from_a_repeated_time_gives_no_gap(tmp_path):
    lines = [f"Ana,approved,2025-10-26 02:10:0{second},90" for second in (1, 3)]

    timed, _ = review_times(write(tmp_path / "log.csv", ["approver,outcome,requested_at,wait_seconds", *lines]))

    assert timed == [(None, None)] * 2


def test_an_offset_settles_the_repeated_hour(tmp_path):
    log = "approver,outcome,requested_at,decided_at\nAna,approved,2025-10-26 02:10:01+02:00,2025-10-26 02:10:03+01:00\n"

    assert review_times(write(tmp_path / "log.csv", log)) == ([(3602, None)], ())


@pytest.mark.parametrize(
    ("first", "second", "precision"),
    [
        ("2026-03-02 09:01:00", "2026-03-02 09:02:07", "second"),
        ("2026-03-02 09:01", "2026-03-02 09:02", "minute"),
        ("2026-03-02T09:01:00.000Z", "2026-03-02T09:02:00.000Z", "minute"),
        ("1772442060", "1772442120", "minute"),
        ("2026-03-02", "2026-03-03", "day"),
        ("2026-03-02 00:00:00", "2026-03-03 00:00:00", "day"),
        ("46083", "46084", "day"),
    ],
)
def test_precision(first, second, precision, tmp_path):
    log = f"outcome,decided_at\napproved,{first}\nrejected,{second}\n"
    assert (
        read(write(tmp_path / "log.csv", log), timezone="Asia/Tokyo").records["time_precision"].to_list()
        == [precision] * 2
    )


@pytest.mark.parametrize(
    ("text", "unit", "seconds"),
    [
        *[("1500", "milliseconds", 1.5), ("1,500", "milliseconds", 1.5), ("1,5", "minutes", 90), ("95", None, None)],
        *[
            ("0:01:35", None, 95),
            ("1m 35s", None, 95),
            ("PT1M35S", None, 95),
            ("250ms", None, 0.25),
            ("2 hours", None, 7200),
        ],
        *[("1 day, 0:00:05", None, 86_405), ("1900-01-01 00:00:05", None, 86_405), ("1:35", None, None)],
        *[("inf", "seconds", None), ("NaN", "seconds", None), ("1e30", "seconds", None)],
    ],
)
def test_durations(text, unit, seconds):
    assert read_durations(pl.Series([text]), unit)["seconds"].to_list() == [seconds]


MOMENTS = st.datetimes(datetime.fromisoformat("1991-01-01"), datetime.fromisoformat("2068-01-01")).map(
    lambda time: time.replace(microsecond=0, tzinfo=UTC)
)
SPELLINGS = st.sampled_from(
    [
        lambda time: time.isoformat(),
        lambda time: time.astimezone(timezone(-timedelta(hours=3, minutes=30))).isoformat(" "),
        lambda time: str(int(time.timestamp() * 1000)),
        lambda time: str(time.timestamp() / 86_400 + 25_569),
        *(
            lambda time, pattern=pattern: time.strftime(pattern)
            for pattern in ("%FT%TZ", "%F %T", "%d/%m/%Y %T", "%d.%m.%y %I:%M:%S %p", "%b %d, %Y %T", "%A %d %B %Y %T")
        ),
    ]
)


@given(st.lists(st.tuples(MOMENTS, SPELLINGS), min_size=1, max_size=3))
def test_any_mix_of_spellings_reads_back(cells):
    found = times([spell(moment) for moment, spell in cells], order="day-first")
    assert found["moment"].to_list() == [moment for moment, _ in cells]


PIECES = st.sampled_from(
    [*"0123456789-/.:, TZ+e٣²", "2026", "03", "31", "99", "2026-03-29 ", "02:30:00", "pm", "mar", "9" * 19]
)


@given(
    st.lists(st.lists(PIECES, max_size=9).map("".join), min_size=1, max_size=30),
    st.sampled_from(["UTC", "Europe/Berlin"]),
)
def test_any_text_gives_a_plausible_time_or_none_or_a_clear_error(cells, zone):
    try:
        found = times(cells, zone)
    except MappingError:
        return
    assert found.height == len(cells)
    assert all(1970 <= moment.year <= 2200 for moment in found["moment"].drop_nulls())
    assert read_durations(pl.Series(cells), "seconds").height == len(cells)
