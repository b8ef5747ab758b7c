"""How things stand at the moment of an assessment, whatever period is being read."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

import polars as pl

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.causes import Cause
from oversight_health.analytics.periods import Period
from oversight_health.analytics.verdicts import PeriodVerdict


@dataclass(frozen=True)
class Present:
    assessment: Assessment
    verdict: PeriodVerdict
    """On the window that alerts judge. Unlike the current month, it is as long on the 1st as on any other day."""

    @classmethod
    def of(cls, assessment: Assessment) -> "Present":
        """The assessment must have been measured with a `recent` period."""
        if not (recent := assessment.measures.recent):
            raise ValueError("This assessment does not reach to now.")
        return cls(assessment, assessment.verdicts[recent.label])

    @property
    def today(self) -> date:
        return self.verdict.period.last

    @property
    def last_day(self) -> date | None:
        """Of the latest action, or record that was not planted."""
        return self.assessment.measures.last_day

    @property
    def has_ended(self) -> bool:
        """The records stop before the window and the current month, so they say nothing about now."""
        return not self.last_day or self.last_day < min(self.verdict.period.first, self.today.replace(day=1))

    @cached_property
    def alerts(self) -> list[tuple[Cause, Period]]:
        """The window's, and then any that only the current month has: the window's earlier days can dilute one."""
        found = [(cause, self.verdict.period) for cause in self.verdict.causes if cause.lead.severity == "alert"]
        known = {it.id for cause, _ in found for it in cause.findings if it.severity == "alert"}
        month = self.assessment.verdicts.get(Period.month(self.today).label)
        return found + [
            (cause, month.period)
            for month in filter(None, [month])
            for cause in month.causes
            if cause.lead.severity == "alert" and known.isdisjoint(it.id for it in cause.findings)
        ]

    def waiting(self, moment: datetime) -> pl.DataFrame:
        """The requests that have no answer, as the controls' `pending` describes them, with their ages at `moment`."""
        rows = self.assessment.measures.controls.pending.filter(period=self.verdict.label)
        return rows.with_columns(age_seconds=(moment - pl.col("asked_at")).dt.total_seconds().clip(0).cast(pl.Float64))

    @cached_property
    def heavy(self) -> pl.DataFrame:
        """The window's overloaded people, from the workload judgement's `people`. `is_over` is true of those who are
        still over capacity, and they come first, longest first."""
        people = self.assessment.workload.people.filter("overloaded", period=self.verdict.label)
        is_over = pl.col("over_since").is_not_null() & ~pl.col("has_eased")
        return people.with_columns(is_over=is_over).sort(~pl.col("is_over"), "over_since", "approver", nulls_last=True)
