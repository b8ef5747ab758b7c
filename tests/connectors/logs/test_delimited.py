import codecs
import csv
import io
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from oversight_health.connectors.errors import MappingError, SourceError
from oversight_health.connectors.logs.formats.delimited import CUT_OFF, TOO_MANY_CELLS, find_header, read_delimited
from oversight_health.connectors.logs.formats.logfile import LogFile
from oversight_health.connectors.source_settings import Limits
from tests.support.logs import read, utc, write

CLEAN = """id,tool,decided_at,outcome,approver,comment
a,refund,2026-03-02T09:00:07Z,approved,Zoë,
b,refund,2026-03-02T10:00:09Z,rejected,Ben,"Late, and ""damaged"" too"
"""
ROWS = list(csv.reader(io.StringIO(CLEAN)))


def saved(rows=ROWS, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


VARIANTS = {
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "byte-order mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "semicolons": saved(delimiter=";"),
    "tabs": saved(delimiter="\t"),
    "bars": saved(delimiter="|"),
    "all quoted": saved(quoting=csv.QUOTE_ALL),
    "separator line": "sep=;\n" + saved(delimiter=";"),
    "title rows": 'Approvals; March\n"Status","Draft,\nnot final"\n\n' + CLEAN,
    "group headings": "Request,,Decision,,,\n" + CLEAN,
    "empty rows": CLEAN.replace("\nb", "\n\n   \n,,,,,\nb") + ",,,,,\n\n",
    "total row": CLEAN + "Total,2,,,,\n",
    "trailing separator": saved([ROWS[0]] + [[*row, ""] for row in ROWS[1:]]),
    "space after separator": CLEAN.replace(",", ", ").replace(",  ", ", "),
    "heading case and spaces": saved([[f" {name.upper().replace('_', ' ')} " for name in ROWS[0]], *ROWS[1:]]),
    "columns reversed": saved([row[::-1] for row in ROWS]),
    "headings like patterns": saved([[*ROWS[0], "*", "^a$", "x", "x"]] + [[*row, *"1234"] for row in ROWS[1:]]),
    "word case and stops": CLEAN.replace("approved", " APPROVED. ").replace("rejected", "\uff52ejected"),
    "unseen space before": CLEAN.replace("Ben", "\u200bBen"),
    "unseen space after": CLEAN.replace("Ben", "Ben\u00a0"),
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("content", VARIANTS.values(), ids=VARIANTS)
def test_an_ordinary_variant_reads_like_the_clean_file(content, tmp_path):
    reading = read(write(tmp_path / "log [1].CSV", content))

    assert reading.records.select("request_id", "decided_at", "outcome", "approver", "comment").rows() == [
        ("a", utc("2026-03-02T09:00:07"), "approved", "Zoë", None),
        ("b", utc("2026-03-02T10:00:09"), "rejected", "Ben", 'Late, and "damaged" too'),
    ]
    assert reading.records["record_id"].equals(read(write(tmp_path / "clean.csv", CLEAN)).records["record_id"])
    assert reading.account.rows_lost == 0


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_another_encoding_is_read_only_when_named(encoding, tmp_path):
    path = write(tmp_path / "log.csv", CLEAN.encode(encoding))

    with pytest.raises(MappingError, match=r"is not UTF-8 text.*encoding = ") as refusal:
        read(path)

    assert refusal.value.setting == "encoding"
    assert read(path, encoding=encoding).records["approver"].to_list() == ["Zoë", "Ben"]


def test_characters_and_line_numbers_hold_throughout_a_long_file(tmp_path):
    name = "€" * 99
    text = "outcome,decided_at,approver\n" + f"approved,2026-03-02T09:00:07Z,{name}\n" * 1000

    assert read(write(tmp_path / "log.csv", text)).records["approver"].to_list() == [name] * 1000
    with pytest.raises(MappingError, match="see line 1002"):
        read(write(tmp_path / "log.csv", text.encode() + b"Zo\xeb,\n"))


def test_the_nuls_that_a_crash_leaves_count_as_a_line_cut_off(tmp_path):
    account = read(write(tmp_path / "log.csv", CLEAN + "\0" * 500)).account

    assert (account.records, account.skipped) == (2, {CUT_OFF: 1})


def test_a_file_that_ends_inside_a_character_is_read_up_to_it(tmp_path):
    account = read(write(tmp_path / "log.csv", (CLEAN + "c,é").encode()[:-1])).account

    assert (account.records, account.skipped) == (2, {CUT_OFF: 1})


def test_skipped_rows_are_counted_with_their_lines(tmp_path):
    rows = """c,refund,2026-03-02T11:00:01Z,approved,Ana,"two
lines"
d,refund,soon,approved,Ana,
e,refund, large,2026-03-02T11:00:02Z,approved,Ana,fine
f,refund,2026-03-02T11:00:03Z,approved,Ana,
g,refund,2026-03-02T11:00:04Z,approved,A"""

    account = read(write(tmp_path / "log.csv", "Title\n" + CLEAN + rows)).account

    assert account.records == 4
    assert {(row.reason, row.place) for row in account.first_skipped} == {
        ("no readable time", "log.csv line 7"),
        (TOO_MANY_CELLS, "log.csv line 8"),
        (CUT_OFF, "log.csv line 10"),
    }


def test_a_quotation_mark_inside_a_cell_is_text(tmp_path):
    rows = (
        'c,refund,2026-03-03T11:00:01Z,approved,Ana,a 5" screen\nd,refund,2026-03-03T11:00:02Z,approved,Ana,a 7" one\n'
    )

    comments = read(write(tmp_path / "log.csv", CLEAN + rows)).records["comment"]

    assert comments.to_list()[2:] == ['a 5" screen', 'a 7" one']


def test_a_quotation_mark_left_open_stops_the_read(tmp_path):
    with pytest.raises(SourceError, match=r"log.csv line 2 opens a quotation mark"):
        read(write(tmp_path / "log.csv", CLEAN.replace("Zoë,", 'Zoë,"fine')))


def test_headings_alone_give_no_records(tmp_path):
    assert read(write(tmp_path / "log.csv", CLEAN.partition("\n")[0])).account.rows_read == 0


@pytest.mark.parametrize("content", ["", "\n \n", codecs.BOM_UTF8])
def test_an_empty_file_is_called_empty(content, tmp_path):
    with pytest.raises(SourceError, match=r"log.csv is empty"):
        read(write(tmp_path / "log.csv", content))


@given(
    st.lists(st.lists(st.text('ab,;"\n\t|é', max_size=6).map("x{}".format), min_size=3, max_size=3), max_size=8),
    st.sampled_from(",;\t|"),
)
def test_any_cells_survive_any_separator(rows, separator):
    headings = ["outcome", "approver", "comment"]
    file = LogFile("log", saved([headings, *rows], delimiter=separator).encode(), "text", "", Limits())

    table = read_delimited(file, find_header(file, lambda row: len(set(row) & set(headings))))

    assert table.cells.rows() == [tuple(row) for row in rows]


def test_a_long_cell_is_read_and_the_callers_csv_limit_is_left_alone(tmp_path):
    path = write(tmp_path / "log.csv", f'outcome, decided_at, shown\napproved, 2026-03-02, "{"x" * 150_000}"\n')
    script = (
        "import csv, sys; csv.field_size_limit(10); from oversight_health import read;"
        "print(len(read(sys.argv[1])['shown'][0]), csv.field_size_limit())"
    )

    said = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True, check=True).stdout

    assert said.split() == ["150000", "10"]
