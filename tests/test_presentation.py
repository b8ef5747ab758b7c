"""The page, the PDF, the workbook and the terminal say the same things about the sample, in the same words."""

import re

import pytest

from oversight_health.analytics.presentation.cells import Figure, text_of
from oversight_health.analytics.presentation.words import heading
from oversight_health.dashboard.state.dataset import Launch, Served
from oversight_health.evidence.pack.contents import contents_of
from oversight_health.evidence.pack.outputs import pdf_bytes, workbook_bytes
from oversight_health.workspace import Workspace
from tests.support.dashboard import Tab
from tests.support.reports import pages_of, sheets_of

AS_OF = "2026-07-15"
CAUTION = "may be an innocent explanation"

# A table's title, the page that shows it, and the options with which `oversight check` does.
SHARED_TABLES = [
    ("Month by month", None, ["--by", "month"]),
    ("All gates together", None, []),
    ("Gates", "gates", []),
    ("Approvers", "approver", []),
    ("Workload", "workload", None),
    ("Control checks", "controls", None),
    ("Planted requests", "spot-checks", None),
    ("Waiting when the period ended", None, None),
    ("Why people were asked", "controls", None),
    ("Evidence recorded", "controls", None),
]


@pytest.fixture(scope="module")
def report(slow):
    workspace = Workspace.open(sample=True)
    return workspace.report(workspace.read(), "2026-06", AS_OF)


@pytest.fixture(scope="module")
def pdf(report):
    return pages_of(pdf_bytes(report))


@pytest.fixture(scope="module")
def sheets(report):
    return sheets_of(workbook_bytes(report))


@pytest.fixture(scope="module")
def tab(slow):
    return Tab(Served(Launch(sample=True, as_of=AS_OF)))


@pytest.fixture
def check(oversight):
    return lambda *options: oversight("check", "--sample", "--as-of", AS_OF, *options).stdout


def words(*texts):
    """Without what an output adds in drawing: spacing, rules, code marks and the symbols beside statuses."""
    return re.sub(r"[\s`─◆▲✓■○\xad]", "", "".join(texts))


def lines_of(table, *, with_beneath=False):
    places = [place for place, column in enumerate(table.columns) if column.width or (with_beneath and column.beneath)]
    headings = words(*(column.heading for column in table.columns if column.width))
    return [headings, *(words(*(text_of(row[place]) for place in places)) for row in table.rows), words(table.note)]


def missing(expected, shown):
    shown = words(shown)
    return [text for text in expected if words(text) not in shown]


@pytest.mark.parametrize(("title", "page", "options"), SHARED_TABLES, ids=[title for title, *_ in SHARED_TABLES])
def test_a_table_has_the_same_headings_and_rows_wherever_it_is_shown(
    report, pdf, sheets, tab, check, title, page, options
):
    (table,) = (table for table in contents_of(report).tables if table.title == title)
    assert table.rows
    assert missing(lines_of(table), "".join(pdf)) == []
    if page:
        assert missing(lines_of(table, with_beneath=True), tab.open(page).text) == []
    if options is not None:
        assert missing(lines_of(table), check(*options)) == []
    assert list(sheets[title][0]) == [column.heading for column in table.columns]
    assert [[cell if cell is not None else "" for cell in row.values()] for row in sheets[title]] == [
        [cell.value if isinstance(cell, Figure) else text_of(cell) for cell in row] for row in table.rows
    ]


def test_a_gap_in_the_evidence_has_one_name(pdf, sheets, tab):
    (state,) = (row["State"] for row in sheets["Evidence recorded"] if row["Evidence"] == "What they were shown")
    assert state == "Partly recorded"
    assert f"What they were shown {state}" in tab.open("controls").text
    assert missing([f"What they were shown {state}"], "".join(pdf)) == []


def test_a_finding_is_its_message_and_next_step_and_the_rest_is_on_request(report, pdf, sheets, tab, check):
    leads, findings = [cause.lead for cause in report.verdict.causes], report.verdict.findings
    brief = [sentence for lead in leads for sentence in (lead.message, lead.next_step)]
    rest = {sentence for it in findings for sentence in (*it.reasons, *it.innocent_explanations)}
    rest = sorted(sentence for sentence in rest if not any(sentence in lead.message for lead in leads))
    assert len(rest) > 5
    start = next(place for place, page in enumerate(pdf) if "Appendix What each finding rests on" in page)
    # The table of rules on people, which is before the findings, repeats one reason of each person's finding.
    body = "".join(pdf[:start]).partition("What was seen about gates")[2]
    folded = tab.open().html
    unfolded = re.sub(r'<details class="small">.*?</details>|<[^>]*>', "", folded).replace("&#x27;", "'")
    outputs = {
        "terminal": (check(), check("--verbose")),
        "page": (unfolded, tab.text),
        "PDF": (body, "".join(pdf[start:])),
    }
    for name, (by_default, on_request) in outputs.items():
        assert missing(brief, by_default) == [], name
        assert missing(rest, by_default) == rest, name
        assert missing(rest, on_request) == [], name
        assert CAUTION in by_default, name
    assert missing([*brief, *rest], "".join(str(cell) for row in sheets["Findings"] for cell in row.values())) == []
    assert missing(map(heading, findings), check("--verbose")) == []


def test_wherever_a_person_is_flagged_it_says_that_there_may_be_an_innocent_explanation(pdf, tab, check):
    pages = (tab.open(page, approver="Marta Lindgren").text for page in ("approver", "workload"))
    for text in (pdf[0], check("--by", "month"), *pages):
        assert "Marta Lindgren" in text
        assert CAUTION in text


def test_a_narrow_terminal_breaks_no_figure(oversight, monkeypatch):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TERM", "xterm")
    printed = re.sub(r"\x1b\[[0-9;]*m", "", oversight("check", "--sample", "--as-of", AS_OF).stdout)
    assert max(map(len, printed.splitlines())) <= 80
    assert re.search(r"delete_customer_data +Alert +30 +77% +1 h 17 min +40% *\n", printed)
