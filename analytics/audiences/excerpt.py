"""What an audience may see of an assessment. Every output displays what `seen_by` gives it, and decides nothing.

Each part that can be shown is named here. Any other is empty, including one that is added later.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cache
from itertools import accumulate
from typing import Any

import polars as pl

from oversight_health.analytics.actions.action_findings import ActionVerdict
from oversight_health.analytics.assessment import Assessment, Measures
from oversight_health.analytics.audiences.audience import FEWEST_TEAM_DAYS, Audience
from oversight_health.analytics.audiences.groups import Groups, with_team
from oversight_health.analytics.audiences.omitting import only
from oversight_health.analytics.audiences.shown_findings import CASE_KINDS, FindingsShown, has_figures, name_finder
from oversight_health.analytics.findings import Finding, ids_cited_by
from oversight_health.analytics.gates.baselines import RECENT_DAYS
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.gates.tells import Tell
from oversight_health.analytics.periods import Period, by_period, rows_in
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.spot_checks.estimates import SpotCheck
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.identity.names import name_key
from oversight_health.connectors.reading import SourceAccount, without_quotes
from oversight_health.connectors.record import TIME_COLUMNS, names_in

_GATE_COUNTS = "gate status status_month reversibility requests decisions unknown unanswered automatic approvers"
_GATE_FIGURES = (
    "effective_approvers median_wait_seconds wait_is_under wait_is_upper_bound reading_seconds skim_seconds shape "
    "modes new_quick_hump diagnosis"
)
# What it takes to find a failed control's case in the agent's own system.
_CASE_COLUMNS = "record_id source origin gate channel outcome automatic executed on_timeout planted refusable day"

_TOOL = "tool reversibility calls gated gated_share failures ran approved overstepped exempt unasked unknown"


@dataclass(frozen=True, repr=False, kw_only=True)
class Excerpt(Assessment):
    audience: Audience
    teams: pl.DataFrame = field(default_factory=pl.DataFrame)
    """From `Groups.teams`, where teams stand in for people."""
    groups: Groups | None = None
    whole: Assessment | None = None
    """`groups` and `whole` are set only for a reviewer, whose entries and pack need them. Neither is displayed."""

    def months_of(self, period: Period) -> list[str]:
        return [month.label for month in self.measures.scope.months if period.contains(month)]

    def teams_in(self, period: Period) -> pl.DataFrame:
        return self.teams.filter(pl.col("period").is_in(self.months_of(period)))

    def to_dict(self) -> dict[str, Any]:
        form = super().to_dict()
        if not self.audience.minimum_group:
            return form
        for period, verdict in zip(form["periods"], self.periods, strict=True):
            period["teams"] = self.teams_in(verdict.period).rename({"period": "month"}).to_dicts()
            for shown, gate in zip((period["queue"], *period["gates"]), (verdict.queue, *verdict.gates), strict=True):
                shown["withheld"] = gate.is_withheld
        return form | {"people": "teams", "minimum_group": self.audience.minimum_group}


def seen_by(whole: Assessment, audience: Audience) -> Assessment:
    if audience.sees_everything:
        return whole
    scope = whole.measures.scope
    groups = Groups(scope, audience.minimum_group) if audience.minimum_group else None
    if groups and min(period.days for period in whole.measures.asked) < FEWEST_TEAM_DAYS:
        raise SettingsError(
            f'With `people = "teams"`, nothing shorter than {FEWEST_TEAM_DAYS} days is judged: that would be a verdict '
            "on whoever was on duty. Choose a month or more."
        )
    wanted = set(map(name_key, audience.teams))
    own_teams = [team for team in scope.roster["team"].drop_nulls().unique() if name_key(team) in wanted]
    approvers = scope.records.select(pl.col("approver").filter(~pl.col("automatic")).unique()).to_series()
    everyone = {*approvers.drop_nulls(), *scope.roster["approver"].drop_nulls()}
    part, people = _team(scope, own_teams if audience.sees_people else [])
    if groups and audience.role == "reviewer":
        part = replace(part, records=_failed_cases(whole, name_finder(everyone)))
    seen = set(people.rows())

    @cache
    def finder(period: str) -> Callable[[str], bool]:
        return name_finder(name for name in everyone if (period, name) not in seen)

    cites = _cases(name_finder(everyone)) if audience.role == "reviewer" else _own_records(whole, part)
    findings = FindingsShown(lambda *key: key in seen, lambda period, text: finder(period)(text), cites, groups)
    plants = groups and groups.of_plants(whole.records)
    is_private = name_finder(everyone) if audience.role == "reviewer" else bool
    verdicts = {label: _verdict(it, findings, plants, whole, is_private) for label, it in whole.verdicts.items()}
    measures = _measures(whole.measures, part, people, groups)
    loads = _theirs(whole.workload.people, people)
    workload = only(whole.workload, "", part, measures=measures.workload, people=loads)
    shown = only(whole, "policy method_version", part, measures=measures, verdicts=verdicts, workload=workload)
    teams = groups.teams if groups else pl.DataFrame()
    return Excerpt(
        **{it.name: getattr(shown, it.name) for it in fields(shown)},
        audience=audience,
        teams=teams.filter(pl.col("team").is_in(own_teams)) if groups and audience.role != "reviewer" else teams,
        groups=groups if audience.role == "reviewer" else None,
        whole=whole if audience.role == "reviewer" else None,
    )


def to_hand_on(shown: Assessment) -> Assessment:
    """For someone else's code, which could look anywhere in it."""
    return replace(shown, groups=None, whole=None) if isinstance(shown, Excerpt) else shown


def account_without_words(account: SourceAccount) -> SourceAccount:
    """Without paths or the records' own words, which can be anyone's, and in an order of its own."""
    unknown = sum(account.unknown_answers.values())
    return replace(
        account,
        first_skipped=(),
        fields=(),
        skipped=dict(sorted(account.skipped.items())),
        columns=dict(sorted(account.columns.items())),
        unknown_answers={"…": unknown} if unknown else {},
        warnings=tuple(map(without_quotes, account.warnings)),
    )


def _team(scope: Scope, teams: list[str]) -> tuple[Scope, pl.DataFrame]:
    """What people did while in these teams, and each `period` and `approver` with no decision outside them."""
    roster = scope.roster.filter(pl.col("team").is_in(teams))
    members = roster["approver"].implode()
    rows = with_team(scope.records.filter(pl.col("approver").is_in(members)), roster)
    inside = pl.col("team").is_not_null()
    people = (
        by_period(rows.select("day", "approver", "team", "decision").filter("decision"), scope.periods)
        .group_by("period", "approver")
        .agg(inside.all())
        .filter("team")
        .drop("team")
    )
    requester = pl.when(pl.col("requester").is_in(members)).then("requester")
    records = rows.filter(inside).drop("team").with_columns(requester)
    return only(scope, "policy periods months as_of", records=records, roster=roster), people


def _findings_in(whole: Assessment) -> list[Finding]:
    return [finding for verdict in whole.verdicts.values() for finding in verdict.findings]


def _own_records(whole: Assessment, part: Scope) -> Callable[[Finding], dict[str, object]]:
    """A finding cites those of its records that the team made. One search serves all, as each would take long."""
    findings = _findings_in(whole)
    is_own = ids_cited_by(findings).is_in(part.records["record_id"].implode())
    ends = accumulate(len(finding.record_ids) for finding in findings)
    masks = {id(it): is_own[end - len(it.record_ids) : end] for it, end in zip(findings, ends, strict=True)}
    return lambda finding: {"record_ids": finding.record_ids.filter(masks[id(finding)])}


def _cases(holds_a_name: Callable[[str], bool]) -> Callable[[Finding], dict[str, object]]:
    """Only cases are cited. The number of records behind a signal would give its rate away."""

    def cites(finding: Finding) -> dict[str, object]:
        if finding.kind not in CASE_KINDS:
            return {}
        threads = tuple(thread for thread in finding.thread_ids if not holds_a_name(thread))
        return {"record_ids": finding.record_ids, "action_ids": finding.action_ids, "thread_ids": threads}

    return cites


def _failed_cases(whole: Assessment, holds_a_name: Callable[[str], bool]) -> pl.DataFrame:
    """The records behind failed controls, with no person, text or time of day."""
    wanted = ids_cited_by(finding for finding in _findings_in(whole) if finding.kind in CASE_KINDS).implode()
    rows, zone = whole.records.filter(pl.col("record_id").is_in(wanted)), whole.policy.timezone
    names_its_people = name_finder(names_in(rows).unique())
    threads = [it for it in rows["thread_id"].drop_nulls().unique() if not (holds_a_name(it) or names_its_people(it))]
    midnight = pl.col(TIME_COLUMNS).dt.convert_time_zone(zone).dt.truncate("1d").dt.convert_time_zone("UTC")
    blank = (pl.lit(False if dtype == pl.Boolean else None, dtype).alias(name) for name, dtype in rows.schema.items())
    return rows.with_columns(blank).with_columns(
        rows.select(
            *_CASE_COLUMNS.split(),
            midnight,
            pl.when(pl.col("thread_id").is_in(threads)).then("thread_id"),
            request_id="record_id",
            time_precision=pl.lit("day", rows.schema["time_precision"]),
        )
    )


def _theirs(frame: pl.DataFrame, people: pl.DataFrame) -> pl.DataFrame:
    return frame.join(people, on=["period", "approver"], how="semi", maintain_order="left")


def _measures(whole: Measures, part: Scope, people: pl.DataFrame, groups: Groups | None) -> Measures:
    histogram, controls = whole.gates.histogram, whole.controls
    channels = controls.channels
    if groups:
        periods = {period.label: period for period in part.periods}
        keys = histogram.select("period", "gate").unique()
        keys = keys.filter(
            pl.Series([groups.shows(periods[label], gate) for label, gate in keys.rows()], dtype=pl.Boolean)
        )
        histogram = histogram.join(keys, on=["period", "gate"], how="semi", nulls_equal=True, maintain_order="left")
        # These count other decisions than a month's at a gate, so nobody has checked how many people made them.
        histogram = _without(histogram, "baseline_share")
        channels = _without(channels, "approved", "pushback", "median_wait_seconds")
    worked = part.decisions.select("day", "approver").unique()
    return only(
        whole,
        "asked later_records latest_month last_day recent",
        part,
        scope=part,
        sources=tuple(map(account_without_words, whole.sources)),
        gates=only(whole.gates, "", part, histogram=histogram),
        readiness=only(whole.readiness, "counts first_seen", part),
        controls=only(controls, "pending checks", part, channels=channels),
        people=only(
            whole.people,
            "",
            part,
            activity=_theirs(whole.people.activity, people),
            funnel=_theirs(whole.people.funnel, people),
            funnel_limits=whole.people.funnel_limits.join(people, on="period", how="semi", maintain_order="left"),
        ),
        workload=only(
            whole.workload,
            "",
            part,
            days=whole.workload.days.join(worked, on=["day", "approver"], how="semi", maintain_order="left"),
            shares=_theirs(whole.workload.shares, people),
            people=_theirs(whole.workload.people, people),
        ),
    )


def _without(frame: pl.DataFrame, *columns: str) -> pl.DataFrame:
    return frame.with_columns(pl.lit(None, frame.schema[name]).alias(name) for name in columns)


def _verdict(
    verdict: PeriodVerdict,
    findings: FindingsShown,
    plants: Groups | None,
    whole: Assessment,
    is_private: Callable[[str], bool],
) -> PeriodVerdict:
    """`is_private` is asked of thread ids."""
    shown = tuple(findings.of(verdict))
    queue, *gates = (_gate(gate, verdict.period, findings.groups, whole) for gate in (verdict.queue, *verdict.gates))
    return only(
        verdict,
        "period is_complete part",
        queue=queue,
        gates=tuple(gates),
        approvers=tuple(it for it in verdict.approvers if findings.sees(verdict.label, it.approver)),
        findings=shown,
        actions=actions_shown(verdict, shown, whole.measures.scope, findings.groups, is_private),
        catch_rates=tuple(
            only(it, "gate planted answered caught value low high")
            if not plants or plants.shows(verdict.period, it.gate)
            else only(it, "gate planted answered", caught=None)
            for it in verdict.catch_rates
        ),
        spot_check=verdict.spot_check and _spot_check(verdict.spot_check, verdict.period, findings.groups),
    )


def _spot_check(check: SpotCheck, period: Period, groups: Groups | None) -> SpotCheck | None:
    if groups and not groups.shows(period, None):
        return None
    gates = tuple(it for it in check.gates if not groups or groups.shows(period, it.gate))
    return only(check, "status overall approvals covered refusals upheld corrected withdrawn", gates=gates)


def _gate(gate: GateVerdict, period: Period, groups: Groups | None, whole: Assessment) -> GateVerdict:
    if not groups:
        return only(gate, f"{_GATE_COUNTS} {_GATE_FIGURES} baseline_review_seconds tells notes")
    if not groups.shows(period, gate.gate):
        why = groups.why_not(period)
        tells = {
            name: only(it, "name decisions status month", note=why, withheld=True) for name, it in gate.tells.items()
        }
        return only(gate, _GATE_COUNTS, tells=tells, notes=(*(it for it in gate.notes if not has_figures(it)), why))
    tells = gate.tells | {"review_time": _without_a_small_baseline(gate, groups, whole)}
    notes = tuple(note for note in gate.notes if f"{RECENT_DAYS} days" not in note)
    return only(gate, f"{_GATE_COUNTS} {_GATE_FIGURES}", tells=tells, notes=notes)


def _without_a_small_baseline(gate: GateVerdict, groups: Groups, whole: Assessment) -> Tell:
    """This threshold is a third of the review time in the gate's first three months, which can touch four."""
    tell = gate.tells["review_time"]
    first = next((it.period for it in whole.months if (then := it.gate(gate.gate)) and then.decisions), None)
    months = [it.period for it in whole.months if first and it.period.first >= first.first][:4]
    ended = (month for month in months if month.last < groups.scope.today)
    if tell.threshold is None or all(groups.shows(month, gate.gate) for month in ended):
        return tell
    return replace(tell, threshold=None, withheld=True)


def actions_shown(
    verdict: PeriodVerdict,
    findings: Sequence[Finding],
    scope: Scope,
    groups: Groups | None,
    is_private: Callable[[str], bool],
) -> ActionVerdict:
    """`findings` are the period's, as shown. A thread's id can be a customer's, so it is a number if `is_private`."""
    whole, figures = verdict.actions, verdict.actions.figures
    if groups and not all(groups.shows(verdict.period, gate) for gate in _gates_of_calls(verdict, scope)):
        # What ran of what was asked about is that gate's approval rate.
        return only(whole)
    threads = dict.fromkeys(it.thread_id for it in figures.symptoms)
    names = {it: f"thread {number}" if is_private(it or "") else it for number, it in enumerate(threads, 1)}
    shown = only(
        figures,
        "reliability unseen",
        tools=tuple(only(it, _TOOL) for it in figures.tools),
        symptoms=tuple(
            only(it, "kind at length tools escalated", thread_id=names[it.thread_id]) for it in figures.symptoms
        ),
    )
    own = {finding.id for finding in whole.findings}
    return only(whole, "is_shown", figures=shown, findings=[it for it in findings if it.id in own])


def _gates_of_calls(verdict: PeriodVerdict, scope: Scope) -> list[str]:
    asked = rows_in(scope.calls, verdict.period)["record_id"].drop_nulls()
    if asked.is_empty():
        return []
    return scope.records.filter(pl.col("record_id").is_in(asked.implode()))["gate"].unique().to_list()
