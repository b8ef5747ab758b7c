"""The PDF. Everything reaches the Typst template as JSON, so no text is ever read as markup."""

import json
import re
import shutil
import unicodedata
from dataclasses import asdict, dataclass
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import typst

from oversight_health.analytics.presentation.cells import Cell, Mark, Table, status, text_of
from oversight_health.analytics.presentation.gate_tables import period_title
from oversight_health.analytics.presentation.words import NEXT_STEP, caution, details, heading, same_cause
from oversight_health.analytics.wording import counted
from oversight_health.connectors.errors import OversightError
from oversight_health.evidence.pack.charts import MOST_MONTHS, gate_charts, queue_charts
from oversight_health.evidence.pack.completeness import blind_spots, moment_name
from oversight_health.evidence.pack.contents import SIMULATED, TITLE, Charts, Contents, Items
from oversight_health.evidence.pack.fonts import typefaces_for
from oversight_health.evidence.pack.period_report import Report
from oversight_health.evidence.pack.reviewed_findings import Item, Reviewed, sign_off_summary

_TEMPLATE = Path(__file__).with_name("report.typ")

# Limits that keep the PDF readable. The workbook holds everything.
_MOST_ROWS = 1000
_MOST_ITEMS = 200
_MOST_RELATED = 30
_MOST_CHARTED_GATES = 8
_MOST_ACTIONS = 8
_LONGEST_NAME = 100
_LONGEST_TEXT = 12_000


@dataclass(frozen=True)
class Pdf:
    data: bytes
    fonts: dict[str, str]
    """The SHA-256 digest of each font file used, by its name."""


def pdf_of(contents: Contents) -> Pdf:
    report = contents.report
    document = _tidied(_document(contents), _shortened_names(report))
    typefaces = typefaces_for(set(json.dumps(document, ensure_ascii=False)), report.settings.font_folder)
    data = json.dumps(document | {"fonts": typefaces.families}, ensure_ascii=False)
    data = data.translate({ord(symbol): _code_of(symbol) for symbol in typefaces.unprintable})
    with TemporaryDirectory() as folder:
        for number, file in enumerate(typefaces.files):
            shutil.copyfile(file, Path(folder, f"{number}{file.suffix}"))
        pdf, warnings = typst.compile_with_warnings(
            _TEMPLATE,
            font_paths=typst.Fonts(include_system_fonts=False, font_paths=[folder]),
            sys_inputs={"report": data},
            timestamp=max(int(report.inputs.as_of.timestamp()), 0),
        )
    if warnings:
        raise OversightError(
            f"The PDF could not be laid out as intended ({warnings[0].message}), so it was not written. "
            "The workbook (.xlsx) has the same figures."
        )
    return Pdf(pdf, {file.name: sha256(file.read_bytes()).hexdigest() for file in typefaces.files})


def _document(contents: Contents) -> dict[str, Any]:
    report = contents.report
    inputs, verdict = report.inputs, report.verdict
    actions = [item for item in contents.items if item.lead.finding.severity != "info"]
    return {
        "title": TITLE,
        "period": period_title(verdict),
        "organisation": inputs.organisation,
        "as_of": moment_name(inputs.as_of, report),
        "simulated": SIMULATED if inputs.simulated else None,
        "pseudonymised": inputs.pseudonymised,
        "status": _cell(status(verdict.status)),
        "verdict": verdict.headline,
        "spot_check": report.measured_attention,
        "acted": verdict.actions.headline if verdict.actions.irreversible else None,
        "basis": f"{counted(verdict.queue.decisions, 'decision')} at {counted(len(verdict.gates), 'gate')}",
        "previous": contents.previous_title,
        "headlines": [{key: _cell(cell) for key, cell in vars(line).items()} for line in contents.headlines],
        "actions": [_item(item) for item in actions[:_MOST_ACTIONS]],
        "next_step": NEXT_STEP,
        "action_count": len(actions),
        "no_action": _NO_ACTION.get(verdict.status),
        "blind_spots": blind_spots(report),
        "sign_off": sign_off_summary(report),
        "sections": [
            {
                "title": section.title,
                "introduction": section.introduction,
                "parts": [_part(part, report) for part in section.parts],
            }
            for section in contents.sections
        ],
    }


_NO_ACTION = {
    "clear": "Nothing was flagged in this period.",
    "insufficient_data": "Nothing was flagged, but the records are too few or too incomplete to show that review is "
    "working. Gates and Evidence readiness say what it would take to judge.",
}


def _part(part: Table | Charts | Items, report: Report) -> dict[str, Any]:
    if isinstance(part, Table):
        return _table(part)
    if isinstance(part, Items):
        return {
            "kind": "details" if part.in_detail else "items",
            "items": [_item(item) for item in part.items[:_MOST_ITEMS]],
            "note": _the_rest(len(part.items), _MOST_ITEMS, "items") if part.items else part.when_empty,
        }
    return _gate_charts(report) if part.of_gates else _queue_charts(report)


def _table(table: Table) -> dict[str, Any]:
    shown = table.with_only([column for column in table.columns if column.width])
    notes = [_the_rest(len(table.rows), _MOST_ROWS, "rows"), table.note] if table.rows else [table.when_empty]
    return {
        "kind": "table",
        "title": table.title,
        "columns": [asdict(column) for column in shown.columns],
        "rows": [list(map(_cell, row)) for row in shown.rows[:_MOST_ROWS]],
        "note": " ".join(filter(None, notes)),
    }


def _cell(cell: Cell) -> str | dict[str, str]:
    return asdict(cell) if isinstance(cell, Mark) else text_of(cell)


def _the_rest(total: int, most: int, things: str) -> str:
    return f"These are the first {most:,} of {total:,} {things}. The workbook has them all." if total > most else ""


def _item(item: Item) -> dict[str, Any]:
    others = [reviewed.finding for reviewed in item.related]
    return _finding(item.lead) | {
        "number": item.number,
        "caution": caution([item.lead.finding, *others], "the appendix"),
        "same_cause": same_cause(others),
        "related": [_finding(related) for related in item.related[:_MOST_RELATED]],
        "note": _the_rest(len(item.related), _MOST_RELATED, "findings with the same cause"),
    }


def _finding(reviewed: Reviewed) -> dict[str, Any]:
    finding = reviewed.finding
    return {
        "status": _cell(status(finding.severity)),
        "heading": heading(finding),
        "message": finding.message,
        "details": [[label, " ".join(sentences)] for label, sentences in details(finding).items()],
        "next_step": finding.next_step,
        "review": reviewed.state,
        "remarks": reviewed.remarks,
        "reference": f"{counted(cited, 'record')} · {finding.id}" if (cited := len(finding.record_ids)) else finding.id,
    }


def _queue_charts(report: Report) -> dict[str, Any]:
    months = report.assessment.months
    latest = f" The charts show the latest {MOST_MONTHS} months." if len(months) > MOST_MONTHS else ""
    charts = queue_charts(report)
    if not any(chart.svg for chart in charts):
        return {"kind": "charts", "groups": [], "note": ""}
    return {
        "kind": "charts",
        "groups": [{"title": None, "status": None, "charts": [asdict(chart) for chart in charts]}],
        "note": "The dashed line is the threshold, and the pale bars show each month's likely range. Approval rate, "
        f"too fast to read and top approver's share warn above it; the others warn below it.{latest}",
    }


def _gate_charts(report: Report) -> dict[str, Any]:
    flagged = [gate for gate in report.verdict.gates if gate.status in ("alert", "watch") and gate.decisions]
    flagged = [gate for gate in flagged if not gate.is_withheld]
    groups = [
        {
            "title": gate.gate,
            "status": _cell(status(gate.status, gate.status_month)),
            "charts": [asdict(chart) for chart in gate_charts(report, gate)],
        }
        for gate in flagged[:_MOST_CHARTED_GATES]
    ]
    which = (
        "Flagged gates" if len(groups) == len(flagged) else f"The first {len(groups)} of {len(flagged):,} flagged gates"
    )
    note = (
        f"{which} are charted. The dashed line is the threshold. In the spread of review times, the shaded area is "
        "this period and the outline, where there is one, is the gate's first three months."
    )
    return {"kind": "charts", "groups": groups, "note": note if groups else ""}


def _shortened_names(report: Report) -> dict[str, str]:
    """Names that would fill a page, longest first. A short digest keeps two that look alike apart."""
    names = {name for column in ("gate", "approver", "source") for name in report.records[column].drop_nulls().unique()}
    return {
        name: f"{name[:60]}…{name[-20:]} [{sha256(name.encode()).hexdigest()[:6]}]"
        for name in sorted(names, key=lambda name: (-len(name), name))
        if len(name) > _LONGEST_NAME
    }


def _tidied(value: Any, shortened: dict[str, str]) -> Any:
    """Every text with long names shortened, and without characters that would hide or reorder their neighbours."""
    if isinstance(value, dict):
        return {key: item if key == "svg" else _tidied(item, shortened) for key, item in value.items()}
    if isinstance(value, list):
        return [_tidied(item, shortened) for item in value]
    if not isinstance(value, str):
        return value
    if len(value) > _LONGEST_NAME:
        for name, short in shortened.items():
            value = value.replace(name, short)
    if len(value) > _LONGEST_TEXT:
        value = f"{value[:_LONGEST_TEXT]}… (the workbook has the rest)"
    value = re.sub(r"\s+", lambda gap: "\n" if "\n" in gap[0] else " ", value)
    return re.sub(
        r"[^ -~\n\u200c\u200d]",
        lambda odd: _code_of(odd[0]) if unicodedata.category(odd[0]) in ("Cc", "Cf") else odd[0],
        value,
    )


def _code_of(character: str) -> str:
    return f"[U+{ord(character):04X}]"
