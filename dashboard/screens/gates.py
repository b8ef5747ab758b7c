"""All gates side by side, or one gate's figures, findings and advice."""

import polars as pl

from oversight_health.analytics.causes import causes_of
from oversight_health.analytics.findings import STATUS_WORDS, Finding, status_from
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.presentation import gate_tables, people_tables
from oversight_health.analytics.presentation.cells import status
from oversight_health.analytics.presentation.words import STAKES, WHAT_A_GATE_IS
from oversight_health.analytics.wording import counted, listed
from oversight_health.dashboard.components.finding_cards import show_causes
from oversight_health.dashboard.components.markup import aside, banner, link, notice, pill, prose, section, tag, write
from oversight_health.dashboard.components.status_grid import gate_marks, months_to_show, status_grid
from oversight_health.dashboard.components.tables import drawn, show_table
from oversight_health.dashboard.components.tell_cards import distribution_panel, no_requests, summary, tell_cards
from oversight_health.dashboard.state.view import View


def show(view: View) -> None:
    if view.gate is None:
        _all_gates(view)
    elif view.judged is None:
        write(no_requests(view))
        _months(view, view.gate)
    else:
        _one_gate(view, view.gate, view.judged)


def _all_gates(view: View) -> None:
    gates = [gate for gate in view.verdict.gates if view.shows(gate=gate.gate)]
    if not gates:
        write(notice("insufficient_data", "No gate had a request here. Choose another period, or clear the filters."))
        return
    write(
        tag("p.muted", f"{WHAT_A_GATE_IS} Choose one for its findings and figures."),
        view.not_narrowed("The filters choose which gates are listed. Each gate's figures are"),
    )
    show_table(view, gate_tables.gates(view.verdict, gates), titled=False)


def _one_gate(view: View, name: str, gate: GateVerdict) -> None:
    policy = view.assessment.policy.gate(name)
    demands = [
        STAKES[gate.reversibility] if gate.reversibility else None,
        f"Needs the role {' or '.join(policy.roles)}" if policy.roles else None,
        f"Needs {policy.signatures} signatures" if policy.signatures > 1 else None,
    ]
    rest = {"unanswered": gate.unanswered, "decided by a rule": gate.automatic, "with an unknown answer": gate.unknown}
    others = listed([f"{count:,} {what}" for what, count in rest.items() if count])
    flagged = _of_its_approvers(view, name)
    causes = causes_of([it for it in view.verdict.findings if it.gate == name or it in flagged])
    # A gate's totals can be sound while one of its approvers is not, and that must not be headed in green.
    tone = status_from(flagged, gate.status) if gate.status != "alert" else gate.status
    own = status(gate.status, gate.status_month)
    marks = [drawn(view, own)]
    if flagged:
        people = counted(len({finding.approver for finding in flagged}), "approver")
        marks = [
            pill(status_from(flagged, "clear"), f"{people} flagged"),
            aside(f"The gate's own totals: {own.text}.") if gate.status == "clear" else marks[0],
        ]
    marks.append(aside(" · ".join(filter(None, demands))))
    requests = counted(gate.requests, "request")
    write(
        banner(
            tone,
            f"{name}, {view.verdict.title}",
            tag("p", tag("strong", seen)) if (seen := gate_tables.what_was_seen(view.verdict, gate)) else None,
            tag("p", requests, f", with {others}. " if others else ". ", prose(" ".join(gate.notes))),
            summary(view, gate),
            above=tag("div.row.spread", tag("span.row", marks), link(view.address(gate=None), "All gates")),
        ),
        view.not_narrowed("A gate's figures are", by=("gate",)),
    )
    write(tell_cards(view, gate))

    nothing = f"Nothing was found. The status is “{STATUS_WORDS[gate.status].lower()}”, for the reason given above."
    write(section("Findings and advice", None if causes else nothing))
    show_causes(view, causes)
    _months(view, name)
    distribution_panel(view)
    if view.visit.audience.sees_everything:
        _who_decides(view, name)


def _of_its_approvers(view: View, name: str) -> list[Finding]:
    """The flags for rubber-stamping on those who decided at the gate. Such a finding names no gate of its own."""
    shares = view.of_period(view.assessment.measures.workload.shares).filter(gate=name)
    theirs = (it for it in view.verdict.findings if it.kind == "rubber_stamping" and it.severity != "info")
    return [finding for finding in theirs if finding.approver in set(shares["approver"])]


def _months(view: View, name: str) -> None:
    months = months_to_show(view.months, view.verdict.period)
    write(section("Month by month"), status_grid(months, [(name, gate_marks(view, name, months))]))


def _who_decides(view: View, name: str) -> None:
    shares = view.of_period(view.assessment.measures.workload.shares).filter(pl.col("gate") == name)
    show_table(view, people_tables.gate_shares(shares, "approver"), size=10)
    if shares.is_empty():
        return
    busiest = shares["approver"][0]
    if any(finding.kind == "overload" and finding.approver == busiest for finding in view.verdict.findings):
        advice = view.assessment.workload.who_could_share(view.verdict.label, name, busiest)
        write(tag("p.next", tag("strong", f"{busiest} has a heavy workload. "), advice))
