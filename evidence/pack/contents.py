"""What a report says, in order. The PDF and the workbook are both made from this."""

from dataclasses import dataclass, replace

import polars as pl

from oversight_health.analytics.controls.coverage import CONTROL_KINDS
from oversight_health.analytics.findings import RANK
from oversight_health.analytics.gates.gate_signal import TellName
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.presentation import (
    action_tables,
    advice_tables,
    control_tables,
    gate_tables,
    people_tables,
    plant_tables,
    spot_check_tables,
)
from oversight_health.analytics.presentation.cells import Cell, Column, Mark, Table, numeric, status
from oversight_health.analytics.presentation.words import WHAT_A_GATE_IS
from oversight_health.evidence.pack import completeness, reviewed_findings
from oversight_health.evidence.pack.method import CAUTION, LIMITS, METHOD, OBLIGATIONS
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
    in_detail: bool = False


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
            f"{status(self.report.verdict.status).text}. {self.report.verdict.headline} "
            + self.report.measured_attention,
        )
        shown = (part for section in self.sections for part in section.parts if isinstance(part, Table))
        return [
            summary,
            reviewed_findings.findings(self.items),
            *shown,
            gate_tables.gate_tells(self.report.verdict.gates),
        ]


def contents_of(report: Report) -> Contents:
    verdict, measures, of_period = report.verdict, report.assessment.measures, report.of_period
    controls = measures.controls
    items = reviewed_findings.items_of(report)
    of_controls = [item for item in items if item.lead.finding.kind in CONTROL_KINDS]
    of_evidence = [item for item in items if item.lead.finding.kind == "missing_evidence"]
    others = [item for item in items if item.lead.finding.kind not in {*CONTROL_KINDS, "missing_evidence"}]
    has_part_months = any(month.part for month in report.assessment.months)
    hollow = " A hollow point is a month that the records cover only in part." if has_part_months else ""
    sections = [
        Section(
            "Trends",
            f"All gates together, month by month. A fault at one gate can hide in these totals.{hollow}",
            [
                Charts(of_gates=False),
                gate_tables.periods(report.assessment.months),
                gate_tables.queue_tells(verdict.queue),
            ],
        ),
        Section(
            "Gates",
            f"{WHAT_A_GATE_IS} Each is judged on its own, worst first.",
            [gate_tables.gates(verdict, verdict.gates), gate_tables.gate_notes(verdict.gates), Charts(of_gates=True)],
        ),
        Section("Teams", people_tables.NO_PROFILES, [teams])
        if (teams := people_tables.teams(report.assessment, verdict))
        else Section(
            "Approvers",
            "A person gets an alert only when two kinds of evidence agree: decisions too fast to have been read, and "
            "little push-back.",
            [
                people_tables.approvers(verdict, verdict.approvers),
                people_tables.rules_applied(verdict.approvers),
                people_tables.workload(verdict, of_period(report.assessment.workload.people)),
            ],
        ),
        Section(
            "Findings",
            "What was seen about gates, people and workload. Findings with one cause are one item, and items are "
            "numbered by urgency across the whole report. The appendix says what each rests on. A review never "
            "changes a status.",
            [Items(others, "Nothing was flagged about gates, people or workload."), reviewed_findings.carried(report)],
        ),
        *_spot_checks(report),
        Section(
            "Controls",
            "Whether the approval step did its job: refusals held, and the right people signed. A check that the "
            "records cannot support is shown as such, and never as passed.",
            [
                control_tables.control_checks(of_period(controls.checks)),
                Items(of_controls),
                plant_tables.catches(verdict.catch_rates),
                control_tables.pending(
                    of_period(controls.queue), of_period(controls.queue_by_age), verdict.is_complete
                ),
                control_tables.channels(of_period(controls.channels)),
            ],
        ),
        _actions(report),
        *_advice(report),
        Section(
            "Evidence readiness",
            "What the records can prove. Where something is not recorded, this report cannot see it.",
            [
                control_tables.readiness(of_period(measures.readiness.gates).filter(pl.col("gate").is_null())),
                Items(of_evidence),
            ],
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
    if items:
        about = "What each finding rests on, what could explain it innocently, and the findings that share its cause."
        sections.append(Section("Appendix", about, [Items(items, in_detail=True)]))
    return Contents(report, _headlines(report), items, sections)


def _spot_checks(report: Report) -> list[Section]:
    tables = spot_check_tables.results(report.assessment, report.verdict)
    return [Section("Second reviews", spot_check_tables.answer(report.verdict.spot_check), [*tables])] if tables else []


def _actions(report: Report) -> Section:
    verdict, zone = report.verdict.actions, report.inputs.policy.timezone
    figures, tables = verdict.figures, list[Table]()
    if reliability := figures.reliability:
        runs, said = action_tables.clean_runs(reliability), " ".join(action_tables.reliability_in_words(reliability))
        changed, stuck = action_tables.changed_actions(figures.changes), action_tables.symptoms(figures.symptoms, zone)
        tables = [
            action_tables.tools(figures.tools),
            *([changed] if changed.rows else ()),
            action_tables.symptoms_in_brief(figures.symptoms),
            *([stuck] if stuck.rows else ()),
            replace(runs, note=f"{said} {runs.note}"),
        ]
    about = "An action is a tool call by the agent, whether or not it reached a gate."
    return Section("Actions", " ".join([verdict.headline, *verdict.notes, about]), [*tables])


def _advice(report: Report) -> list[Section]:
    if not (advice := report.inputs.advice):
        return []
    stated = "Advice rests on earlier months' arguments, which the pack does not hold, so it is not recomputed."
    about = f"{advice_tables.headline(advice)} {stated}"
    return [Section(advice_tables.TITLE, about, [*advice_tables.all_tables(advice)])]


def _headlines(report: Report) -> list[Headline]:
    queue = report.verdict.queue
    previous = report.assessment.before(report.verdict)
    before = previous.queue if previous else None
    return [_share(queue, before, "approval_rate"), _wait(queue, before), _share(queue, before, "top_approver_share")]


def _share(queue: GateVerdict, before: GateVerdict | None, name: TellName) -> Headline:
    tell = queue.tells[name]
    earlier = gate_tables.value_of(before.tells[name]) if before else "no records"
    mark = status(tell.status, tell.month)
    return Headline(tell.kind.title, gate_tables.value_of(tell), mark, gate_tables.threshold_sentence(tell), earlier)


def _wait(queue: GateVerdict, before: GateVerdict | None) -> Headline:
    """A wait includes time in the queue, so it has no threshold. It shows the status of the measures of speed."""
    fast, review = queue.tells["fast_share"], queue.tells["review_time"]
    if review.status in ("alert", "watch") and RANK[review.status] < RANK[fast.status]:
        tell, about = review, "review time fell to {}"
    else:
        tell, about = fast, "{} too fast to read"
    mark, value = status(tell.status, tell.month), tell.month_value if tell.month else tell.value
    about = "speed of review" if value is None else about.format(tell.kind.format(value))
    return Headline(
        gate_tables.MEDIAN_WAIT,
        gate_tables.wait(queue),
        replace(mark, text=f"{mark.text}: {about}"),
        gate_tables.threshold_sentence(tell).replace("Flagged if", f"{tell.kind.title} is flagged if"),
        gate_tables.wait(before) if before else "no records",
    )
