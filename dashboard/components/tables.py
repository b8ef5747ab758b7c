"""Draws the tables that every output shares, with their names and counts as links, and long lists a page at a time."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil

import streamlit as st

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
from oversight_health.connectors.identity.digests import digest
from oversight_health.dashboard.components.markup import Content, aside, link, pill, prose, section, table, tag, write
from oversight_health.dashboard.state.view import View

_PAGE_SIZE = 25


def show_table(view: View, shown: Table, *, titled: bool = True, size: int = _PAGE_SIZE) -> None:
    if titled:
        write(section(shown.title))
    if not shown.rows:
        write(tag("p.muted", prose(shown.when_empty)))
        return
    columns = [column for column in shown.columns if column.width]
    numbers = [place for place, column in enumerate(columns) if column.numeric]
    with paged(len(shown.rows), shown.title, view.address(review=None), size=size) as rows:
        lines = (_line(view, shown, row) for row in shown.rows[rows])
        write(table([column.heading for column in columns], lines, numbers), aside(shown.note))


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
            return link(view.thread_address(cell), cell)
        case Mark():
            return pill(cell.tone, cell.text)
        case Figure() if cell.records:
            return link(view.records_address(**cell.records), cell.text)
        case str() if cell.endswith("."):
            return prose(cell)
        case _:
            return text_of(cell)


@contextmanager
def paged(total: int, *identity: str | None, size: int = _PAGE_SIZE) -> Iterator[slice]:
    """Yield the rows to draw, with the pager beneath. It goes back to the first page when `identity` changes."""
    body, page = st.container(), 1
    if total > size:
        with st.container(horizontal=True, vertical_alignment="center"):
            count = st.empty()
            page = st.pagination(ceil(total / size), width="stretch", key=f"page-{digest(str(total), *identity)}")
            count.html(aside(f"{(page - 1) * size + 1:,} to {min(page * size, total):,} of {total:,}"), width="content")
    with body:
        yield slice((page - 1) * size, page * size)
