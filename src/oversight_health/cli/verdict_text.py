"""The assessment for a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.causes import Cause
from oversight_health.analytics.findings import RANK, STATUS_WORDS, Severity, Status
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.gates.tells import Tell
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import NOT_KNOWN, counted, duration, percent
from oversight_health.cli.console import plain

_COLOURS = {"alert": "bold red", "watch": "bold yellow", "clear": "green"}
_FIGURES = ("Status", "Decisions", "Approved", "Median wait", "Top approver")
_MOST_APPROVERS = 20
_MOST_RELATED = 5


def print_assessment(assessment: Assessment) -> None:
    """One period in full. Of several, a line for each and then what each needs."""
    console = Console()
    if not console.is_terminal:
        # A file or a mail is wrapped by whatever shows it.
        console.width = 2_000
    periods = assessment.periods
    for part in (*(_in_full(periods[0]) if len(periods) == 1 else _in_brief(periods)), *_sources(assessment)):
        console.print(part)


def _in_full(verdict: PeriodVerdict) -> Iterator[RenderableType]:
    yield Text.assemble(_status(verdict.status), "  ", plain(verdict.headline, "bold"))
    for cause in verdict.causes:
        yield from _cause(cause)

    tells = verdict.queue.tells.values()
    yield _table("All gates together", ("Tell", "Status", "Value", "Likely range", "Threshold"), map(_tell, tells))
    yield from (_note(tell.kind.title, tell.note) for tell in tells if tell.note)

    if verdict.gates:
        yield _table(
            "Gates", ("Gate", *_FIGURES), ((gate.gate, *_figures(gate, gate.status)) for gate in verdict.gates)
        )
        yield from (_note(gate.gate, " ".join(gate.notes)) for gate in verdict.gates if _needs_its_notes(gate))
        if verdict.queue.wait_is_upper_bound:
            yield _note("≤", "an upper bound, which includes the run time of a node or tool.")

    if verdict.approvers:
        people = sorted(verdict.approvers, key=lambda person: (RANK[person.status], -person.decisions))
        rows = [
            (
                p.approver,
                _status(p.status),
                f"{p.decisions:,}",
                percent(p.approval_rate),
                duration(p.median_review_seconds),
            )
            for p in people[:_MOST_APPROVERS]
        ]
        yield _table("Approvers", ("Approver", "Status", "Decisions", "Approved", "Review time"), rows)
        if len(people) > _MOST_APPROVERS:
            yield plain(f"And {len(people) - _MOST_APPROVERS:,} more: see --format json or the dashboard.", "dim")


def _in_brief(verdicts: Sequence[PeriodVerdict]) -> Iterator[RenderableType]:
    yield _table(
        "All gates together", ("Period", *_FIGURES), ((v.label, *_figures(v.queue, v.status)) for v in verdicts)
    )
    for verdict in verdicts:
        yield Padding(plain(verdict.headline, "bold"), (1, 0, 0, 0), expand=False)
        leads = (cause.lead for cause in verdict.causes if cause.lead.severity != "info")
        yield from (
            Text.assemble("  ", _status(lead.severity), plain(f"  {lead.title}: {lead.about}")) for lead in leads
        )
    yield plain(
        f"\nFor the details and next steps of one period, use --period {verdicts[-1].label} without --by.", "dim"
    )


def _cause(cause: Cause) -> Iterator[RenderableType]:
    lead = cause.lead
    rule = plain(f"  (rule: {lead.rule})" if lead.rule else "", "dim")
    yield Text.assemble("\n", _status(lead.severity), "  ", plain(f"{lead.title}: {lead.about}", "bold"), rule)
    lines = [plain(lead.message), *(plain(reason, "dim") for reason in lead.reasons)]
    # With one gate, the whole queue says everything a second time.
    at_gates = {finding.message for finding in cause.findings if finding.gate}
    related = [other for other in cause.related if other.gate or other.message not in at_gates]
    lines += [plain(f"Also, {other.about}: {other.message}", "dim") for other in related[:_MOST_RELATED]]
    if len(related) > _MOST_RELATED:
        lines.append(plain(f"And {len(related) - _MOST_RELATED:,} more with the same cause.", "dim"))
    if lead.approver and lead.innocent_explanations:
        lines.append(plain(f"Rule out first: {' '.join(lead.innocent_explanations)}", "dim"))
    lines.append(plain(f"Next: {lead.next_step}", "cyan"))
    yield from (Padding(line, (0, 0, 0, 2), expand=False) for line in lines)


def _needs_its_notes(gate: GateVerdict) -> bool:
    return gate.status == "insufficient_data" or (bool(gate.notes) and gate.approval_rate is None)


def _tell(tell: Tell) -> tuple[str | Text, ...]:
    show = tell.kind.format
    likely = "" if tell.value is None else f"{show(tell.low)} to {show(tell.high)}"
    threshold = "" if tell.threshold is None else f"{tell.kind.worse} {show(tell.threshold)}"
    return tell.kind.title, _status(tell.status), show(tell.value), likely, threshold


def _figures(gate: GateVerdict, status: Status) -> tuple[str | Text, ...]:
    wait = duration(gate.median_wait_seconds)
    return (
        _status(status),
        f"{gate.decisions:,}",
        percent(gate.approval_rate),
        f"≤ {wait}" if gate.wait_is_upper_bound and wait != NOT_KNOWN else wait,
        percent(gate.top_approver_share),
    )


def _sources(assessment: Assessment) -> Iterator[RenderableType]:
    yield Text()
    for source in assessment.sources:
        skipped = "".join(f", {count:,} skipped ({reason})" for reason, count in source.skipped.items())
        read = f"{counted(source.rows_read, 'row')} read, {counted(source.records, 'record')}{skipped}."
        yield _note(source.name, read)


def _status(status: Status | Severity) -> Text:
    return Text(STATUS_WORDS[status], _COLOURS.get(status, "dim"))


def _note(about: str | None, note: str) -> Text:
    return plain(f"{about}: {note}", "dim")


def _table(title: str, headings: Sequence[str], rows: Iterable[Sequence[str | Text | None]]) -> Padding:
    columns = (
        Column(heading, justify="left" if place < 2 else "right", overflow="fold")
        for place, heading in enumerate(headings)
    )
    table = Table(*columns, title=title, title_justify="left", title_style="bold", box=box.SIMPLE_HEAD, show_edge=False)
    for row in rows:
        table.add_row(*(cell if isinstance(cell, Text) else plain(cell or "") for cell in row))
    return Padding(table, (1, 0, 0, 0), expand=False)
