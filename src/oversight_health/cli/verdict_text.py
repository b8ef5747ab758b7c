"""The assessment for a terminal."""

from collections.abc import Iterable, Iterator, Sequence

from rich import box, table
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.text import Text

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.causes import Cause
from oversight_health.analytics.findings import Finding
from oversight_health.analytics.present import Present
from oversight_health.analytics.presentation import (
    action_tables,
    gate_tables,
    people_tables,
    plant_tables,
    present_tables,
    spot_check_tables,
)
from oversight_health.analytics.presentation.cells import Cell, Mark, Table, status, text_of
from oversight_health.analytics.presentation.words import NEXT_STEP, caution, details, heading, same_cause
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import counted
from oversight_health.cli.console import plain

_COLOURS = {"alert": "bold red", "watch": "bold yellow", "clear": "green"}
_MOST_APPROVERS = 20
# A terminal narrower than this would break words in a wide table, so it gets only the first columns.
_WIDE = 135
_COLUMNS_WHEN_NARROW = 6

Part = RenderableType | Table


def print_assessment(assessment: Assessment, by: str | None, verbose: bool) -> None:
    """One period in full. Of several, a line for each and then what each needs."""
    periods = assessment.periods
    parts = _in_brief(periods, by, verbose) if by and len(periods) > 1 else _in_full(assessment, verbose)
    print_parts([*parts, *_actions(assessment, by, verbose), *_now(assessment), *_sources(assessment)])


def print_parts(parts: Iterable[Part]) -> None:
    console = Console()
    if not console.is_terminal:
        # A file or a mail is wrapped by whatever shows it.
        console.width = 2_000
    for part in parts:
        for drawn in _table(part, console.width) if isinstance(part, Table) else [part]:
            console.print(drawn)


def _in_full(assessment: Assessment, verbose: bool) -> Iterator[Part]:
    verdict = assessment.periods[0]
    yield Text.assemble(_cell(status(verdict.status)), "  ", plain(verdict.headline, "bold"))
    if verdict.spot_check:
        yield plain(spot_check_tables.answer(verdict.spot_check))
    for cause in verdict.causes:
        yield from _cause(cause, verbose)
    if verdict.causes and not verbose:
        yield plain("\nFor what each finding rests on, add --verbose.", "dim")
    yield gate_tables.queue_tells(verdict.queue)
    if verdict.gates:
        yield gate_tables.gates(verdict, verdict.gates)
    for gate in verdict.gates:
        has_no_rate = gate.approval_rate is None and not gate.is_withheld
        if gate.notes and (verbose or gate.status == "insufficient_data" or has_no_rate):
            yield plain(f"{gate.gate}: {' '.join(gate.notes)}", "dim")
    yield from spot_check_tables.of_period(verdict)
    if verdict.catch_rates:
        yield plant_tables.catches(verdict.catch_rates)
    yield from _people(assessment, verdict, verbose)


def _people(assessment: Assessment, verdict: PeriodVerdict, verbose: bool) -> Iterator[Part]:
    if (teams := people_tables.teams(assessment, verdict)) and teams.rows:
        yield teams
    people = verdict.approvers if verbose else verdict.approvers[:_MOST_APPROVERS]
    if people:
        yield people_tables.approvers(verdict, people)
    if rest := len(verdict.approvers) - len(people):
        yield plain(f"And {rest:,} more: add --verbose to list them all.", "dim")


def _in_brief(verdicts: Sequence[PeriodVerdict], by: str, verbose: bool) -> Iterator[Part]:
    yield gate_tables.periods(verdicts, by.capitalize())
    if any(verdict.catch_rates for verdict in verdicts):
        yield plant_tables.catches_over_time(verdicts, by.capitalize())
    for verdict in verdicts:
        yield Text.assemble(plain(f"\n{verdict.label}  ", "dim"), plain(verdict.headline, "bold"))
        for cause in verdict.causes:
            if verbose:
                yield from _cause(cause, verbose)
            elif cause.lead.severity != "info":
                yield indented(_heading(cause.lead), 2)
    if not verbose:
        if warning := caution((finding for verdict in verdicts for finding in verdict.findings), "--verbose"):
            yield plain(f"\nSome findings name a person. {warning}", "dim")
        yield plain(f"\nFor the next steps of one period, use --period {verdicts[-1].label} without --by.", "dim")


def _actions(assessment: Assessment, by: str | None, verbose: bool) -> Iterator[Part]:
    periods, verdict = assessment.periods, assessment.periods[0].actions
    if len(periods) > 1 and any(period.actions.calls for period in periods):
        yield action_tables.approved_over_time(periods, (by or "month").capitalize())
        return
    yield plain("\nActions", "bold")
    yield Text.assemble(_cell(status(verdict.status)), "  ", plain(verdict.headline))
    yield from (plain(note, "dim") for note in verdict.notes)
    if reliability := verdict.figures.reliability:
        changed = action_tables.changed_actions(verdict.figures.changes)
        yield action_tables.tools(verdict.figures.tools)
        if changed.rows:
            yield changed
        yield action_tables.symptoms_in_brief(verdict.figures.symptoms)
        if verbose and verdict.figures.symptoms:
            yield action_tables.symptoms(verdict.figures.symptoms, assessment.policy.timezone)
        yield action_tables.clean_runs(reliability)
        yield plain(" ".join(action_tables.reliability_in_words(reliability)))


def _now(assessment: Assessment) -> Iterator[Part]:
    """What is wrong today, since the period that was judged has usually ended."""
    if not assessment.measures.recent:
        return
    present = Present.of(assessment)
    yield plain("\nNow", "bold")
    yield plain(f"{present_tables.alerts_in_brief(present)}.")
    if present.has_ended:
        return
    yield from (indented(_heading(cause.lead), 2) for cause, _ in present.alerts)
    yield plain(f"{present_tables.queue_in_brief(present.waiting(assessment.as_of))}.")
    if present.heavy["is_over"].any():
        yield plain(present_tables.heavy_in_brief(present.heavy))
    labels = dict.fromkeys([present.verdict.label, *(period.label for _, period in present.alerts)])
    yield plain(f"For the details, use {' or '.join(f'--period {label}' for label in labels)}.", "dim")


def _cause(cause: Cause, verbose: bool) -> Iterator[RenderableType]:
    yield Text()
    yield from _finding(cause.lead, verbose, 0)
    if not verbose:
        remarks = caution(cause.findings, "--verbose"), same_cause(cause.related)
        yield from (indented(plain(remark, "dim"), 2) for remark in remarks if remark)
    elif cause.related:
        yield indented(plain("Same cause:", "dim"), 2)
        for finding in cause.related:
            yield from _finding(finding, verbose, 4)


def _finding(finding: Finding, verbose: bool, indent: int) -> Iterator[RenderableType]:
    lines = [plain(finding.message), plain(f"{NEXT_STEP}: {finding.next_step}", "cyan")]
    if verbose:
        lines += [plain(f"{label}: {' '.join(sentences)}", "dim") for label, sentences in details(finding).items()]
    yield indented(_heading(finding), indent)
    yield from (indented(line, indent + 2) for line in lines)


def _heading(finding: Finding) -> Text:
    return Text.assemble(_cell(status(finding.severity)), "  ", plain(heading(finding), "bold"))


def indented(line: Text, indent: int) -> Padding:
    return Padding(line, (0, 0, 0, indent), expand=False)


def _sources(assessment: Assessment) -> Iterator[RenderableType]:
    yield Text()
    for source in assessment.sources:
        skipped = "".join(f", {count:,} skipped ({reason})" for reason, count in source.skipped.items())
        read = f"{counted(source.rows_read, 'row')} read, {counted(source.records, 'record')}{skipped}."
        yield plain(f"{source.name}: {read}", "dim")


def _cell(cell: Cell) -> Text:
    return plain(text_of(cell), _COLOURS.get(cell.tone, "dim") if isinstance(cell, Mark) else "")


def _table(shown: Table, width: int) -> Iterator[RenderableType]:
    columns = [column for column in shown.columns if column.width]
    is_wide = width >= _WIDE
    shown = shown.with_only(columns if is_wide else columns[:_COLUMNS_WHEN_NARROW])
    drawn = table.Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1) if is_wide else 0)
    for place, column in enumerate(shown.columns):
        if column.numeric:
            # Long headings wrap, to leave room for the names.
            longest = max(map(len, [*column.heading.split(), *(text_of(row[place]) for row in shown.rows)]))
            drawn.add_column(column.heading, justify="right", width=None if is_wide else longest)
        else:
            drawn.add_column(column.heading, overflow="fold")
    for row in shown.rows:
        drawn.add_row(*map(_cell, row))
    yield plain(f"\n{shown.title}", "bold")
    yield drawn
    if shown.note:
        yield plain(shown.note, "dim")
