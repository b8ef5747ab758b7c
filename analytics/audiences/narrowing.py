"""What a choice of source, gate, team and approver leaves of an assessment. It lists less, and judges nothing again."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property

import polars as pl

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.audiences.excerpt import Excerpt
from oversight_health.analytics.audiences.involvement import answers_for
from oversight_health.analytics.controls.coverage import EVENT_KINDS
from oversight_health.analytics.findings import Finding, ids_cited_by
from oversight_health.analytics.periods import Period, rows_in

WHERE = ("source", "gate")
WHO = ("team", "approver")
FILTERS = (*WHERE, *WHO)


@dataclass(frozen=True)
class Narrowing:
    assessment: Assessment
    """As its audience may see it, so that no filter can tell them more."""
    period: Period
    filters: Mapping[str, str]

    @cached_property
    def where(self) -> pl.Expr:
        """True of rows of the chosen source and gate. A waiting request is nobody's yet, so only this narrows those."""
        return pl.all_horizontal(True, *(pl.col(name) == self.filters[name] for name in WHERE if name in self.filters))

    @cached_property
    def matches(self) -> pl.Expr:
        """True of the records that pass every filter."""
        return self.where & self._is_chosen(pl.col("approver"))

    @property
    def _has_people(self) -> bool:
        return any(name in self.filters for name in WHO)

    def _is_chosen(self, person: pl.Expr) -> pl.Expr:
        """Whether a row's person is the chosen approver, and was in the chosen team on its day."""
        tests = [person == self.filters["approver"]] if "approver" in self.filters else []
        if "team" in self.filters:
            members = self.assessment.measures.scope.roster.filter(team=self.filters["team"]).drop_nulls("approver")
            terms = members.group_by("valid_from", "valid_to").agg("approver").rows()
            held = (
                person.is_in(names) & pl.col("day").is_between(first or date.min, last or date.max)
                for first, last, names in terms
            )
            tests.append(pl.any_horizontal(False, *held))
        return pl.all_horizontal(True, *tests)

    def shows(self, column: str, name: str | None) -> bool:
        """Whether a gate or approver has anything in the period that passes the filters."""
        if set(self.filters) <= {column}:
            return self.filters.get(column, name) == name
        return name in self._active[column]

    @cached_property
    def _active(self) -> dict[str, set[str | None]]:
        rows = rows_in(self.assessment.records, self.period).lazy().filter(self.matches).select("gate", "approver")
        active = {column.name: set(column) for column in rows.unique().collect()}
        if not self._has_people:
            # A gate with no record in the period can have a request that still waits, or have fallen silent.
            active["gate"] |= self._gates
        return active

    @cached_property
    def _gates(self) -> set[str | None]:
        """The gates and tools that the source has ever had."""
        calls = self.assessment.measures.scope.read_actions.lazy().select("source", gate="tool")
        seen = pl.concat([self.assessment.records.lazy().select("source", "gate"), calls])
        return set(seen.filter(self.where).select("gate").unique().collect()["gate"])

    def among(self, findings: Sequence[Finding]) -> list[Finding]:
        """The findings, of any period, that are about the chosen place and that the chosen people answer for."""
        if not self.filters:
            return list(findings)
        named = [finding for finding in findings if self._may_concern(finding)]
        ids = ids_cited_by(named).implode()
        columns = ("record_id", "source", "gate", "day", "outcome", "decision", "approver", "requester")
        # One search of the records serves every finding.
        rows = self.assessment.records.select(columns).filter(pl.col("record_id").is_in(ids))
        return [finding for finding in named if self._concerns(finding, rows)]

    def _may_concern(self, finding: Finding) -> bool:
        if finding.approver and self.filters.get("approver", finding.approver) != finding.approver:
            return False
        if "gate" in self.filters and finding.is_of_queue:
            return False
        return not finding.gate or self.filters.get("gate", finding.gate) == finding.gate

    def _concerns(self, finding: Finding, rows: pl.DataFrame) -> bool:
        cited = rows.filter(pl.col("record_id").is_in(finding.record_ids.implode()))
        if cited.is_empty():
            return self._concerns_by_name(finding)
        if cited.filter(self.where).is_empty():
            return False
        if not self._has_people:
            return True
        # A manager has only their own team's records, so cannot tell who made most of a gate's decisions.
        if isinstance(self.assessment, Excerpt) and not (finding.approver or finding.kind in EVENT_KINDS):
            return False
        return answers_for(finding, cited, self.where & self._is_chosen(pl.col("person")))

    def _concerns_by_name(self, finding: Finding) -> bool:
        """For a finding that cites no record, or none that this audience has."""
        if finding.approver:
            return self.shows("approver", finding.approver)
        if self._has_people:
            return False
        if "source" not in self.filters:
            return finding.gate is not None
        if finding.action_ids:
            actions = self.assessment.measures.scope.read_actions
            return self.filters["source"] in actions.filter(pl.col("action_id").is_in(finding.action_ids))["source"]
        return finding.gate in self._gates

    def count_in(self, finding: Finding) -> int:
        """How many of a finding's records pass the filters."""
        if not self.filters:
            return len(finding.record_ids)
        return int(self._passing.is_in(finding.record_ids.implode()).sum())

    @cached_property
    def _passing(self) -> pl.Series:
        return self.assessment.records.lazy().filter(self.matches).select("record_id").collect()["record_id"]
