"""Draws the tables that every output shares, with their names and counts as links."""

from collections.abc import Sequence

from oversight_health.analytics.presentation.cells import (
    Cell,
    Figure,
    GateName,
    Mark,
    PersonName,
    Table,
    ThreadId,
    text_of,
)
from oversight_health.dashboard.components.markup import Content, aside, link, pill, prose, section, table, tag, write
from oversight_health.dashboard.components.paging import PAGE_SIZE, paged
from oversight_health.dashboard.components.thread_links import thread_address
from oversight_health.dashboard.state.view import View


def show_table(view: View, shown: Table, *, titled: bool = True, size: int = PAGE_SIZE) -> None:
    if titled:
        write(section(shown.title))
    if not shown.rows:
        write(tag("p.muted", prose(shown.when_empty)))
        return
    columns = [column for column in shown.columns if column.width]
    numbers = [place for place, column in enumerate(columns) if column.numeric]
    with paged(len(shown.rows), shown.title, view.address(review=None), size=size) as rows:
        lines = (_line(view, shown, row) for row in shown.rows[rows])
        write(table([column.heading for column in columns], lines, numbers), aside(shown.note) if shown.note else None)


def figures_in(view: View, shown: Table) -> dict[str, Content]:
    """The figures of a table's only row, by heading."""
    cells = zip((column for column in shown.columns if column.width), _line(view, shown, shown.rows[0]), strict=True)
    return {column.heading: cell for column, cell in cells if column.numeric}


def _line(view: View, shown: Table, row: Sequence[Cell]) -> list[Content]:
    line: list[Content] = []
    for column, cell in zip(shown.columns, row, strict=True):
        if column.width:
            line.append(drawn(view, cell))
        elif column.beneath and cell:
            line[-1] = (line[-1], aside(drawn(view, cell)))
    return line


def drawn(view: View, cell: Cell) -> Content:
    match cell:
        case GateName():
            return link(view.address("gates", gate=cell, approver=None), tag("strong", cell))
        case PersonName():
            return link(view.address("approver", approver=cell), tag("strong", cell))
        case ThreadId():
            return link(thread_address(view, cell), cell)
        case Mark():
            return pill(cell.tone, cell.text)
        case Figure() if cell.records:
            return link(view.records_address(**cell.records), cell.text)
        case str() if cell.endswith("."):
            return prose(cell)
        case _:
            return text_of(cell)
