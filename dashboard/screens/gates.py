"""All gates side by side, or one gate's story and advice."""

import polars as pl

from oversight_health.analytics.causes import causes_of
from oversight_health.analytics.findings import STATUS_WORDS
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.presentation import gate_tables, people_tables
from oversight_health.analytics.presentation.words import STAKES, WHAT_A_GATE_IS
from oversight_health.analytics.wording import counted, listed
from oversight_health.dashboard.components.figure_table import show_table
from oversight_health.dashboard.components.finding_cards import show_causes
from oversight_health.dashboard.components.markup import (
    aside,
    link,
    notice,
    pill,
    prose,
    section,
    tag,
    write,
)
from oversight_health.dashboard.components.status_grid import GRID_MONTHS, mark, status_grid
from oversight_health.dashboard.components.tell_cards import distribution_panel, no_requests, summary, tell_cards
from oversight_health.dashboard.state.view import View


def show(view: View) -> None:
    if view.gate is None:
        _all_gates(view)
    elif view.judged is None:
        write(no_requests(view))
    else:
        _story(view, view.gate, view.judged)


def _all_gates(view: View) -> None:
    gates = [gate for gate in view.verdict.gates if view.shows(gate=gate.gate)]
    if not gates:
        write(notice("insufficient_data", "No gate had a request here. Choose another period, or clear the filters."))
        return
    write(
        tag("p.muted", f"{WHAT_A_GATE_IS} Choose one for its story."),
        view.not_narrowed("The filters choose which gates are listed. Each gate's figures are"),
    )
    show_table(view, gate_tables.gates(view.verdict, gates), titled=False)


def _story(view: View, name: str, gate: GateVerdict) -> None:
    policy = view.assessment.policy.gate(name)
    demands = [
        STAKES[gate.reversibility] if gate.reversibility else None,
        f"Needs the role {' or '.join(policy.roles)}" if policy.roles else None,
        f"Needs {policy.signatures} signatures" if policy.signatures > 1 else None,
    ]
    rest = {"unanswered": gate.unanswered, "decided by a rule": gate.automatic, "with an unknown answer": gate.unknown}
    others = listed([f"{count:,} {what}" for what, count in rest.items() if count])
    write(
        tag(
            f"div.verdict.{gate.status}",
            tag(
                "div.row.spread",
                tag("span.row", pill(gate.status), aside(" · ".join(filter(None, demands)))),
                link(view.address(gate=None), "All gates"),
            ),
            tag("p.headline", f"{name}, {view.verdict.period.title}"),
            tag("p", tag("strong", seen)) if (seen := gate_tables.what_was_seen(view.verdict, gate)) else None,
            tag(
                "p",
                f"{counted(gate.requests, 'request')}{f', with {others}' if others else ''}. ",
                prose(" ".join(gate.notes)),
            ),
            summary(view, gate),
        ),
        view.not_narrowed("A gate's story is", by=("gate",)),
    )
    write(tell_cards(view, gate))

    causes = causes_of([finding for finding in view.verdict.findings if finding.gate == name])
    nothing = f"Nothing was found. The status is “{STATUS_WORDS[gate.status].lower()}”, for the reason given above."
    write(section("Findings and advice", None if causes else nothing))
    show_causes(view, causes)

    months = view.months[-GRID_MONTHS:]
    statuses = (
        mark(
            then.status if (then := month.gate(name)) else None, view.address(period=month.label), month is view.verdict
        )
        for month in months
    )
    write(section("Month by month"), status_grid(months, [(name, statuses)]))
    distribution_panel(view)
    if view.visit.audience.sees_everything:
        _who_decides(view, name)


def _who_decides(view: View, name: str) -> None:
    shares = view.of_period(view.assessment.measures.workload.shares).filter(pl.col("gate") == name)
    show_table(view, people_tables.gate_shares(shares, "approver"), size=10)
    if shares.is_empty():
        return
    busiest = shares["approver"][0]
    if any(finding.kind == "overload" and finding.approver == busiest for finding in view.verdict.findings):
        advice = view.assessment.workload.who_could_share(view.verdict.label, name, busiest)
        write(tag("p.next", tag("strong", f"{busiest} has a heavy workload. "), advice))
