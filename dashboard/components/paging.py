"""Long lists, a page at a time."""

from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from oversight_health.connectors.identity.digests import digest
from oversight_health.dashboard.components.markup import aside

PAGE_SIZE = 25


@contextmanager
def paged(total: int, *identity: str | None, size: int = PAGE_SIZE) -> Iterator[slice]:
    """Yield the rows to draw, with the pager beneath. It goes back to the first page when `identity` changes."""
    body, page = st.container(), 1
    if total > size:
        with st.container(horizontal=True, vertical_alignment="center"):
            key = f"page-{digest(str(total), *identity)}"
            page = st.pagination(-(-total // size), key=key)
            st.html(aside(f"{(page - 1) * size + 1:,} to {min(page * size, total):,} of {total:,}"))
    with body:
        yield slice((page - 1) * size, page * size)
