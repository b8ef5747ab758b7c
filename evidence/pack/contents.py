"""What a report says, in order. The PDF and the workbook are both made from this."""

from dataclasses import dataclass, replace

from oversight_health.analytics.findings import CONTROL_KINDS, RANK
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.gates.tells import Tell, TellName
from oversight_health.evidence.pack import completeness, figure_tables, reviewed_findings
from oversight_health.evidence.pack.cells import Cell, Column, Mark, Table, numeric, share, status, text_of
from oversight_health.evidence.pack.method import LIMITS, METHOD
from oversight_health.evidence.pack.obligations import CAUTION, OBLIGATIONS
from oversight_health.evidence.pack.period_report import Report
from oversight_health.evidence.pack.reviewed_findings import Item

TITLE = "Human oversight report"
SIMULATED = "Simulated data: every person and decision in this report is invented."


@dataclass(frozen=True)
class Headline:
    title: str
    value: Cell
    status: Mark
    threshold: str
    before: Cell


@dataclass(frozen=True)
class Charts:
    """A place for charts, which only the PDF fills."""

    of_gates: bool


@dataclass(frozen=True)
class Items:
    items: list[Item]
    when_empty: str = ""


@dataclass(frozen=True)
class Section:
    title: str
    introduction: str
    parts: list[Table | Charts | Items]


@dataclass(frozen=True)
class Contents:
    report: Report
    headlines: list[Headline]
    items: list[Item]
    sections: list[Section]

    @property
    def previous_title(self) -> str:
        before = self.report.assessment.before(self.report.verdict)
        return before.period.title if before else "Previous period"

    @property
    def tables(self) -> list[Table]:
        """Every table of the sections, after the headline numbers and findings as tables."""
        columns = [Column("Measure", 2), *numeric("Value", width=1.4), Column("Status", 1.8), Column("Threshold", 5)]
        summary = Table(
            "Summary",
            [*columns, *numeric(self.previous_title, width=1.8)],
            [[line.title, line.value, line.status, line.threshold, line.before] for line in self.headlines],
            f"{status(self.report.verdict.status).text}. {self.report.verdict.headline}",
        )
        shown = (part for section in self.sections for part in section.parts if isinstance(part, Table))
        return [summary, reviewed_findings.findings(self.items), *shown, figure_tables.gate_tells(self.report)]


def contents_of(report: Report) -> Contents:
    items = reviewed_findings.items_of(report)
    of_controls = [item for item in items if item.lead.finding.kind in CONTROL_KINDS]
    of_evidence = [item for item in items if item.lead.finding.kind == "missing_evidence"]
    others = [item for item in items if item.lead.finding.kind not in {*CONTROL_KINDS, "missing_evidence"}]
    sections = [
        Section(
            "Trends",
            "All gates together, month by month. A fault at one gate can hide in these totals.",
            [Charts(of_gates=False), figure_tables.months(report), figure_tables.queue_tells(report)],
        ),
        Section(
            "Gates",
            "A gate is a point where an agent must wait for a person. Each is judged on its own, worst first.",
            [figure_tables.gates(report), figure_tables.gate_notes(report), Charts(of_gates=True)],
        ),
        Section(
            "Approvers",
            "A person gets an alert only when two kinds of evidence agree: decisions too quick to have been read, and "
            "little push-back. A flag is a reason to talk to them. It is not proof of neglect.",
            [figure_tables.approvers(report), figure_tables.rules_applied(report), figure_tables.workload(report)],
        ),
        Section(
            "Findings",
            "What was seen about gates, people and workload. Findings with one cause are one item, and items are "
            "numbered by urgency across the whole report. A review never changes a status.",
            [Items(others, "Nothing was flagged about gates, people or workload.")],
        ),
        Section(
            "Controls",
            "Whether the approval step did its job: refusals held, and the right people signed. A check that the "
            "records cannot support is shown as such, and never as passed.",
            [
                *(figure_tables.control_checks(report), Items(of_controls)),
                *(figure_tables.pending(report), figure_tables.spot_checks(report), figure_tables.channels(report)),
            ],
        ),
        Section(
            "Evidence readiness",
            "What the records can prove. Where something is not recorded, this report cannot see it.",
            [figure_tables.readiness(report), Items(of_evidence)],
        ),
        Section(
            "Sign-off",
            "Who put their name to the figures. A sign-off records a review, and does not change the verdict.",
            [reviewed_findings.sign_offs(report)],
        ),
        Section(
            "Completeness",
            "Where the figures came from. An auditor can recompute them from the pack with `oversight verify`.",
            [
                *(completeness.particulars(report), completeness.sources(report), completeness.skipped(report)),
                *(completeness.warnings(report), completeness.thresholds(report), completeness.gate_rules(report)),
            ],
        ),
        Section("Obligations", CAUTION, [OBLIGATIONS]),
        Section(
            "Method and limits", "How the figures are worked out, and what they cannot tell you.", [METHOD, LIMITS]
        ),
    ]
    return Contents(report, _headlines(report), items, sections)


def _headlines(report: Report) -> list[Headline]:
    queue = report.verdict.queue
    previous = report.assessment.before(report.verdict)
    before = previous.queue if previous else None
    return [_share(queue, before, "approval_rate"), _wait(queue, before), _share(queue, before, "top_approver_share")]


def _share(queue: GateVerdict, before: GateVerdict | None, name: TellName) -> Headline:
    tell = queue.tells[name]
    earlier = share(before.tells[name].value) if before else "no records"
    return Headline(tell.kind.title, share(tell.value), status(tell.status), f"Flagged {_limit(tell)}", earlier)


def _wait(queue: GateVerdict, before: GateVerdict | None) -> Headline:
    """A wait includes the queue, so no threshold suits it. Its status is that of haste, and says so."""
    fast, review = queue.tells["fast_share"], queue.tells["review_time"]
    if review.status in ("alert", "watch") and RANK[review.status] < RANK[fast.status]:
        tell, about = review, f"review time fell to {review.kind.format(review.value)}"
    else:
        tell = fast
        about = "speed of review" if fast.value is None else f"{fast.kind.format(fast.value)} too fast to read"
    mark = status(tell.status)
    return Headline(
        "Median wait",
        figure_tables.wait_cell(queue),
        replace(mark, text=f"{mark.text}: {about}"),
        f"{tell.kind.title} is flagged {_limit(tell)}",
        figure_tables.wait_cell(before) if before else "no records",
    )


def _limit(tell: Tell) -> str:
    return f"{tell.kind.worse} {text_of(figure_tables.tell_cell(tell, tell.threshold))}"
