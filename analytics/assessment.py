"""The assessment: measure once, judge against thresholds, and hold both for every output to display."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from oversight_health.analytics.actions.action_findings import action_verdict, judge_actions
from oversight_health.analytics.actions.action_measures import ActionFigures, measure_actions
from oversight_health.analytics.actions.preparing import local_day
from oversight_health.analytics.ask_when import with_let_through
from oversight_health.analytics.causes import by_urgency
from oversight_health.analytics.controls.control_findings import judge_controls
from oversight_health.analytics.controls.control_measures import ControlMeasures, measure_controls
from oversight_health.analytics.findings import PERSON_KINDS, RANK, Finding
from oversight_health.analytics.gates.gate_measures import GateMeasures, measure_gates
from oversight_health.analytics.gates.gate_rules import gate_figures, gate_findings
from oversight_health.analytics.gates.gate_signal import TellName
from oversight_health.analytics.gates.gate_verdicts import gate_verdict
from oversight_health.analytics.json_form import json_form
from oversight_health.analytics.people.approver_verdicts import judge_people
from oversight_health.analytics.people.people_measures import PeopleMeasures, measure_people
from oversight_health.analytics.periods import ALL, Period, Step, latest_month, months_up_to, select_periods
from oversight_health.analytics.plants.catches import CatchRate, measure_catches, prepare_apart
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.readiness.field_coverage import ReadinessMeasures, judge_readiness, measure_readiness
from oversight_health.analytics.readiness.gaps import Gaps
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.spot_checks.estimates import bad_approvals, spot_check_of
from oversight_health.analytics.spot_checks.second_reviews import SecondReviews, SpotCheckMeasures, measure_spot_checks
from oversight_health.analytics.spot_checks.settling import settle
from oversight_health.analytics.verdicts import PeriodVerdict, parts_covered, with_worst_months
from oversight_health.analytics.wording import counted
from oversight_health.analytics.workload.overload import WorkloadJudgement, judge_workload
from oversight_health.analytics.workload.workload_measures import WorkloadMeasures, measure_workload
from oversight_health.connectors.action import no_actions
from oversight_health.connectors.reading import SourceAccount

# Raise this with any change that can move a figure or a verdict: packs are recomputed only under their own version.
METHOD_VERSION = 2


@dataclass(frozen=True)
class Measures:
    """Every figure that does not depend on a threshold. Frames are keyed by the labels of `scope.periods`."""

    scope: Scope
    """Without planted requests. Only the controls' scope has them, since one control is about them."""
    asked: tuple[Period, ...]
    sources: tuple[SourceAccount, ...]
    later_records: int
    """How many records were left out for being dated after `as_of`."""
    gates: GateMeasures
    people: PeopleMeasures
    controls: ControlMeasures
    readiness: ReadinessMeasures
    workload: WorkloadMeasures
    actions: Mapping[str, ActionFigures]
    catches: Mapping[str, tuple[CatchRate, ...]]
    spot_checks: SpotCheckMeasures
    latest_month: Period
    """The month shown when none is chosen."""
    last_day: date | None = None
    """Of the latest action, or record that was not planted."""
    recent: Period | None = None
    """The days up to today that stand for the present, where they were measured."""


@dataclass(frozen=True, repr=False)
class Assessment:
    """The verdicts on the periods asked for, with all that they rest on. `to_dict` and `to_json` are public."""

    measures: Measures
    policy: Policy
    verdicts: Mapping[str, PeriodVerdict]
    """By label: the periods asked for, the months up to them, and the period before a single one."""
    workload: WorkloadJudgement
    method_version: int = METHOD_VERSION

    def __repr__(self) -> str:
        return f"Assessment({', '.join(f'{verdict.label}: {verdict.status}' for verdict in self.periods)})"

    @property
    def as_of(self) -> datetime:
        return self.measures.scope.as_of

    @property
    def sources(self) -> tuple[SourceAccount, ...]:
        return self.measures.sources

    @property
    def records(self) -> pl.DataFrame:
        """All records with their timing, as `prepare` describes them. Planted requests are among them."""
        return self.measures.controls.scope.records

    @property
    def second_reviews(self) -> pl.DataFrame:
        """Each approval drawn for a second review, with its verdict, as `SpotCheckMeasures.approvals` describes."""
        return self.measures.spot_checks.approvals

    @property
    def periods(self) -> tuple[PeriodVerdict, ...]:
        """The periods asked for."""
        return tuple(self.verdicts[period.label] for period in self.measures.asked)

    @property
    def months(self) -> tuple[PeriodVerdict, ...]:
        """Each month up to the end of the periods asked for, oldest first."""
        return tuple(self.verdicts[month.label] for month in self.measures.scope.months)

    @property
    def latest_month(self) -> Period:
        return self.measures.latest_month

    @property
    def warnings(self) -> list[str]:
        if not (later := self.measures.later_records):
            return []
        return [
            f"Left out {counted(later, 'record')} dated after {self.as_of:%Y-%m-%d %H:%M} UTC. "
            "If that is unexpected, check the time zone and date order of the sources."
        ]

    def before(self, verdict: PeriodVerdict) -> PeriodVerdict | None:
        """The previous period of the same kind, when it was judged and had requests."""
        previous = self.verdicts.get(verdict.period.previous.label)
        return previous if previous and previous.queue.requests else None

    def records_behind(self, finding: Finding) -> pl.DataFrame:
        return self.records.filter(pl.col("record_id").is_in(finding.record_ids.implode()))

    def to_dict(self) -> dict[str, Any]:
        return json_form(self.periods, self.measures.sources, self.policy, self.as_of, self.method_version)

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)


def trend(verdicts: Sequence[PeriodVerdict], tell: TellName, gate: str | None = None) -> pl.DataFrame:
    """One tell of a gate, or of the whole queue, over periods. A period without the gate has null figures."""
    figures = dict.fromkeys(["value", "low", "high", "threshold"], pl.Float64) | {
        "decisions": pl.Int64,
        "status": pl.String,
    }
    rows = [
        {"period": verdict.label, "title": verdict.title, "first": verdict.period.first, "is_part": bool(verdict.part)}
        | (vars(judged.tells[tell]) if (judged := verdict.gate(gate)) else {"status": "insufficient_data"})
        for verdict in verdicts
    ]
    schema = {"period": pl.String, "title": pl.String, "first": pl.Date, "is_part": pl.Boolean}
    return pl.DataFrame(rows, schema={**schema, **figures})


def measure(
    records: pl.DataFrame,
    policy: Policy,
    roster: pl.DataFrame,
    sources: Sequence[SourceAccount],
    as_of: datetime,
    period: str | None = None,
    by: Step | None = None,
    earlier: pl.DataFrame | None = None,
    second_reviews: SecondReviews | None = None,
    actions: pl.DataFrame | None = None,
    recent: Period | None = None,
) -> Measures:
    """Measure merged records whose names are unified. `period` and `by` are as on the command line.

    `earlier` holds versions of the records from before changes that nobody has reviewed. With `recent`, that
    period and every later month with a record are measured as well.
    """
    real, prepared = prepare_apart(with_let_through(records, policy.ask_rules), policy.timezone, as_of)
    today = as_of.astimezone(ZoneInfo(policy.timezone)).date()
    actions = no_actions() if actions is None else actions
    # An agent with no gate at all has only actions, so their days count when periods are chosen.
    acted = actions.filter(pl.col("at") <= as_of).select(local_day(policy.timezone).unique().sort())
    days = prepared.select("day").merge_sorted(acted, "day")
    asked = select_periods(days, today, period, by)
    reach = max([asked[-1].last, *(days["day"].tail(1) if recent else ())])
    months = months_up_to(days, today, min(reach, today))
    previous = [asked[0].previous] if len(asked) == 1 and asked[0].label != ALL else []
    periods = dict.fromkeys(filter(None, [*months, *previous, *asked, recent]))
    scope = Scope(real, roster, policy, tuple(periods), tuple(months), as_of, actions)
    with_plants = replace(scope, records=prepared)
    spot_checks = measure_spot_checks(scope.records, second_reviews or SecondReviews())
    return Measures(
        scope,
        tuple(asked),
        tuple(sources),
        records.height - prepared.height,
        measure_gates(scope),
        measure_people(scope),
        measure_controls(with_plants, earlier),
        measure_readiness(scope),
        measure_workload(scope),
        measure_actions(scope, spot_checks.approvals.filter("objects")["record_id"]),
        measure_catches(with_plants),
        spot_checks,
        latest_month(days, today),
        max([*real["day"].tail(1), *acted["day"].tail(1)], default=None),
        recent,
    )


def judge(measures: Measures, policy: Policy) -> Assessment:
    """Apply a policy's thresholds. It may differ from the one measured with in nothing else."""
    scope = measures.scope
    gaps = Gaps(scope, measures.sources, measures.controls)
    people = judge_people(measures.people, scope, policy, gaps.people)
    people = settle(people, measures.people.windows, measures.spot_checks, scope)
    workload = judge_workload(measures.workload, scope, policy)
    figures = gate_figures(measures.gates.figures, scope, policy, workload.who_could_share)
    found: dict[str, list[Finding]] = defaultdict(list)
    for finding in (
        *(it for gates in figures.values() for gate in gates.values() for it in gate_findings(gate, scope)),
        *judge_controls(measures.controls, measures.controls.scope, policy),
        *judge_readiness(measures.readiness, scope, policy),
        *bad_approvals(measures.spot_checks, scope),
        *judge_actions(measures.actions, scope),
        *workload.findings,
        *people.findings,
    ):
        namesakes = scope.namesakes.get(finding.approver or "")
        found[finding.period].append(replace(finding, namesakes=namesakes) if namesakes else finding)

    verdicts, parts = {}, parts_covered(scope.periods, scope)
    for period in scope.periods:
        findings = by_urgency(with_worst_months(period, found, scope.months), policy)
        about: dict[str | None, list[Finding]] = defaultdict(list)
        for finding in findings:
            if finding.kind not in PERSON_KINDS:
                about[finding.gate].append(finding)
        queue, *gates = (
            gate_verdict(row, about[row.gate], gaps, figures)
            for row in figures[period.label].values()
            if row.now["requests"] or row.gate is None or about[row.gate]
        )
        gates.sort(key=lambda gate: (RANK[gate.status], -gate.decisions))
        complete = period.end(policy.timezone) <= scope.as_of
        spot_check = spot_check_of(period, measures.spot_checks, scope)
        verdicts[period.label] = PeriodVerdict(
            period,
            complete,
            queue,
            tuple(gates),
            people.approvers[period.label],
            findings,
            action_verdict(measures.actions[period.label], findings),
            measures.catches[period.label],
            spot_check,
            parts.get(period.label, ""),
        )
    return Assessment(measures, policy, verdicts, workload)
