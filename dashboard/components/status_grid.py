"""Statuses by month, as a grid."""

from collections.abc import Iterable, Iterator, Sequence

from oversight_health.analytics.findings import STATUS_WORDS, Status
from oversight_health.analytics.periods import Period
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.dashboard.components.markup import Content, Html, link, pill, tag
from oversight_health.dashboard.state.view import View

GRID_MONTHS = 12
_STATUSES: tuple[Status, ...] = ("alert", "watch", "clear", "insufficient_data")


def mark(status: Status | None, address: str = "", chosen: bool = False) -> Html:
    """One cell. Where there is no room for its words, the icon and the key beneath the grid say the same."""
    if status is None:
        return tag("span.muted", "·", title="No requests", aria_label="No requests")
    words, classes = STATUS_WORDS[status], f".mark.{status}.chosen" if chosen else f".mark.{status}"
    if address:
        return link(address, tag("span", words), classes=classes, title=words, aria_label=words)
    return tag(f"span{classes}", tag("span", words), title=words, role="img", aria_label=words)


def gate_marks(view: View, name: str, months: Sequence[PeriodVerdict]) -> Iterator[Html]:
    """A gate's row. Each cell leads to that gate in that month."""
    for month in months:
        gate, address = month.gate(name), view.address("gates", period=month.label, gate=name)
        yield mark(gate.status if gate else None, address, view.verdict.period.contains(month.period))


def months_to_show(months: Sequence[PeriodVerdict], chosen: Period) -> Sequence[PeriodVerdict]:
    """As many as fit, ending with the chosen period where there are enough before it."""
    reach = max(GRID_MONTHS, sum(month.period.first <= chosen.last for month in months))
    return months[:reach][-GRID_MONTHS:]


def status_grid(months: Sequence[PeriodVerdict], rows: Iterable[tuple[Content, Iterable[Html]]]) -> Html:
    headings = tag("tr", tag("th"), map(_heading, months))
    body = (tag("tr", tag("td", name), (tag("td", cell) for cell in cells)) for name, cells in rows)
    grid = tag("table.grid", tag("thead", headings), tag("tbody", body), style=f"--months: {len(months)}")
    return tag("div.stack", tag("div.scroll", grid), tag("div.row", map(pill, _STATUSES)))


def _heading(month: PeriodVerdict) -> Html:
    return tag("th", f"{month.period.first:%b %Y}", tag("div.small", month.part) if month.part else None)
