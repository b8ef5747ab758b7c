"""The month at a glance: the verdict, the tells, what to do, and the sign-off."""

from collections.abc import Iterator

from oversight_health.analytics.findings import RANK
from oversight_health.analytics.wording import counted
from oversight_health.dashboard.components.finding_cards import show_carried, show_causes
from oversight_health.dashboard.components.markup import Html, aside, banner, link, notice, pill, section, tag, write
from oversight_health.dashboard.components.reviewing import sign_off
from oversight_health.dashboard.components.status_grid import GRID_MONTHS, gate_marks, mark, months_to_show, status_grid
from oversight_health.dashboard.components.tables import paged
from oversight_health.dashboard.components.tell_cards import no_requests, summary, tell_cards
from oversight_health.dashboard.state.view import View


def show(view: View) -> None:
    verdict, acted = view.verdict, view.verdict.actions
    sentence, stop, detail = verdict.headline.partition(". ")
    actions = link(view.address("tools"), acted.headline), acted.caveat and f" {acted.caveat}."
    write(
        banner(
            verdict.status,
            (sentence, stop, tag("span", detail) if detail else None),
            summary(view, verdict.queue),
            tag("p", actions) if acted.calls else None,
            above=tag("div.row", pill(verdict.status), view.not_narrowed("The verdict and these four figures are")),
        ),
        _data_warnings(view),
    )
    write(
        tag("h2", f"Measures at {view.gate}") if view.gate else None,
        tell_cards(view, view.judged) if view.judged else no_requests(view),
        view.not_narrowed("These five measures are", by=("gate",)),
    )
    order = "Most urgent first. Findings with one cause are shown together. " if view.causes else None
    explanation = (order, view.hidden(verdict.findings)) if verdict.findings else ("No finding was raised.",)
    write(section("What needs attention", *explanation))
    show_causes(view, view.causes)
    if view.visit.is_reviewer:
        show_carried(view)
    _grid(view)
    if view.visit.is_reviewer:
        sign_off(view)


def _data_warnings(view: View) -> Iterator[Html]:
    yield from (notice("watch", warning) for warning in view.assessment.warnings)
    if warnings := view.visit.dataset.snapshot.warnings:
        sentence = f"Reading the sources gave {counted(len(warnings), 'warning')}, so these figures may not be whole."
        sources = view.address("sources")
        yield notice("watch", sentence, link(sources, "See what was left out.") if sources else None)


def _grid(view: View) -> None:
    chosen = view.verdict.period
    months = months_to_show(view.months, chosen)
    now = {gate.gate: RANK[gate.status] for gate in view.verdict.gates}
    names = {gate.gate for month in months for gate in month.gates if gate.gate and view.shows(gate=gate.gate)}
    gates = sorted(names, key=lambda name: (now.get(name, len(RANK)), name.casefold()))

    overall = [mark(month.status, view.address(period=month.label), chosen.contains(month.period)) for month in months]
    write(section("Each gate, month by month", "Choose a cell to see that gate in that month."))
    with paged(len(gates), "grid") as rows:
        lines = [(link(view.address("gates", gate=gate), gate), gate_marks(view, gate, months)) for gate in gates[rows]]
        write(
            status_grid(months, [(tag("strong", "The month's verdict"), overall), *lines]),
            aside(f"{GRID_MONTHS} months are shown. Choose an earlier period for others.")
            if len(view.months) > GRID_MONTHS
            else None,
        )
