"""The pages' HTML. Text from records reaches a page only through `tag`, or as an option of a drop-down.

Streamlit reads nearly every label as Markdown, where no escaping keeps an address from becoming a link. So its
labels get our own fixed words, and everything else is written here.
"""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import TypeAlias

import streamlit as st

from oversight_health.analytics.findings import STATUS_WORDS, Severity, Status
from oversight_health.connectors.errors import OversightError

# A name that holds one of these Unicode marks would reverse the order of the text around it.
_DIRECTION_MARKS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_SETTING = re.compile(r'`([\w .=\[\]"()-]+)`')


class Html(str):
    """Markup that `tag` made, and so will not escape again."""


Content: TypeAlias = "str | Iterable[Content] | None"


def tag(name: str, *content: Content, **attributes: str) -> Html:
    """An element, named with its classes as in "p.muted.small". All text in it is escaped."""
    element, *classes = name.split(".")
    attributes |= {"class": " ".join(classes)} if classes else {}
    written = "".join(f' {key.replace("_", "-")}="{escape(value)}"' for key, value in attributes.items())
    return Html(f"<{element}{written}>{_joined(content)}</{element}>")


def _joined(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Html) else escape(_DIRECTION_MARKS.sub("", content))
    return "".join(map(_joined, content or ()))


def write(*content: Content) -> None:
    """Put the content on the page. With none, it still holds its place, so that what follows is not drawn again."""
    if markup := _joined(content):
        st.html(tag("div.stack", Html(markup)))
    else:
        st.empty()


def prose(sentence: str) -> list[str]:
    """A sentence from the assessment, with the settings and columns that it names in `backticks` set as code."""
    return [tag("code", part) if place % 2 else part for place, part in enumerate(_SETTING.split(sentence))]


def link(address: str, *content: Content, classes: str = "", **attributes: str) -> Html:
    """A link to another page or view of the dashboard. With no address, it is only its text."""
    if not address:
        return tag(f"span{classes}", *content)
    return tag(f"a{classes}", *content, href=address, data_inside="", **attributes)


def svg_image(svg: str, **attributes: str) -> Html:
    return tag("img", src=f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}", **attributes)


def aside(*content: Content) -> Html:
    """A line in small grey type. With no content, it is nothing."""
    markup = _joined(content)
    return tag("p.muted.small", Html(markup)) if markup else Html()


def pill(status: Status | Severity, words: str | None = None, **attributes: str) -> Html:
    """A status as an icon, words and a colour, so that it never rests on colour alone."""
    return tag(f"span.pill.{status}", words or STATUS_WORDS[status], **attributes)


def notice(status: Status | Severity, sentence: str, *more: Content) -> Html:
    role = "alert" if status == "alert" else "status"
    return tag(f"div.notice.{status}", tag("div", prose(sentence), " ", *more), role=role)


def banner(tone: str, headline: Content, *beneath: Content, above: Content = None) -> Html:
    """The box at the top of a page that gives its answer. `tone` is a status, or "neutral"."""
    return tag(f"div.verdict.{tone}", above, tag("p.headline", headline), *beneath)


@contextmanager
def saying_errors() -> Iterator[None]:
    """Show bad input's message where it arose, and go on with the rest of the page."""
    try:
        yield
    except OversightError as error:
        write(notice("alert", str(error)))


def section(title: str, *explanation: Content) -> Html:
    return tag("div.section", tag("h2", title), tag("p.muted", *explanation) if any(explanation) else None)


def folded(summary: Content, *content: Content) -> Html:
    return tag("details.small", tag("summary", summary), tag("div.stack", *content))


def bullets(sentences: Iterable[str]) -> Html:
    return tag("ul", (tag("li", prose(sentence)) for sentence in sentences))


def figures(values: Mapping[str, Content]) -> Html:
    return tag("dl.figures", (tag("div", tag("dt", name), tag("dd", value)) for name, value in values.items()))


def facts(values: Mapping[str, Content]) -> Html:
    """Names and values down the page. One whose value is None is left out."""
    return tag("dl.facts", ((tag("dt", name), tag("dd", value)) for name, value in values.items() if value is not None))


def table(headings: Sequence[str], rows: Iterable[Sequence[Content]], numbers: Iterable[int] = ()) -> Html:
    """A table. `numbers` are the places of the columns to align on the right."""
    right = set(numbers)

    def cells(name: str, row: Sequence[Content]) -> Html:
        return tag(
            "tr",
            (
                tag(f"{name}.number" if place in right else name, cell, data_heading=heading)
                for place, (heading, cell) in enumerate(zip(headings, row, strict=True))
            ),
        )

    parts = tag("thead", cells("th", headings)), tag("tbody", (cells("td", row) for row in rows))
    return tag("div.scroll", tag("table.wide" if len(headings) > 2 else "table", parts))
