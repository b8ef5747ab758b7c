"""What the URL asks to see: a period, and filters that narrow what is shown and never change a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

import polars as pl

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.causes import Cause
from oversight_health.analytics.findings import RANK, Finding
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.periods import rows_in
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import listed
from oversight_health.connectors.errors import OversightError
from oversight_health.dashboard.components.markup import Html, aside, notice, write
from oversight_health.dashboard.state.visit import Visit
from oversight_health.evidence.privacy.team_reviews import casebook_for
from oversight_health.evidence.reviews.casebook import Casebook
from oversight_health.evidence.reviews.review_entries import Review

FILTERS = ("source", "gate", "team", "approver")
HELD_ACROSS_PAGES = ("period", *FILTERS)


@dataclass(frozen=True)
class View:
    visit: Visit
    page: str
    assessment: Assessment
    verdict: PeriodVerdict
    query: Mapping[str, str]
    """The URL's parameters, without any period or filter that could not be used."""

    @cached_property
    def filters(self) -> dict[str, str]:
        return {name: self.query[name] for name in FILTERS if name in self.query}

    @property
    def gate(self) -> str | None:
        return self.filters.get("gate")

    @property
    def judged(self) -> GateVerdict | None:
        """The chosen gate's verdict, or the whole queue's. None when the gate had no request in the period."""
        return self.verdict.gate(self.gate)

    @property
    def months(self) -> tuple[PeriodVerdict, ...]:
        return self.visit.dataset.monthly.months

    def address(self, page: str | None = None, **changes: str | None) -> str:
        """A link that keeps the period and filters, or with no `page`, everything. None removes a parameter.

        It is empty where the visitor cannot open that page."""
        if page is not None and not self.visit.may_open(page):
            return ""
        kept = {name: value for name, value in self.query.items() if page is None or name in HELD_ACROSS_PAGES}
        query = urlencode({name: value for name, value in {**kept, **changes}.items() if value is not None})
        path = f"./{self.page if page is None else page}"
        return f"{path}?{query}" if query else path

    def records_address(self, **only: str | None) -> str:
        """A link to the records behind a figure. Filters that did not narrow the figure must not narrow them."""
        if not (self.visit.audience.sees_people or "finding" in only):
            return ""
        return self.address("records", **dict.fromkeys(FILTERS) | only)

    def of_period(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.filter(pl.col("period") == self.verdict.label)

    @cached_property
    def matches(self) -> pl.Expr:
        """True of the records that pass the filters."""
        tests = [pl.col(name) == value for name, value in self.filters.items() if name != "team"]
        if "team" in self.filters:
            period = self.verdict.period
            members = self.assessment.measures.scope.roster.filter(
                pl.col("team") == self.filters["team"],
                (pl.col("valid_from") <= period.last).fill_null(True),
                (pl.col("valid_to") >= period.first).fill_null(True),
            )
            tests.append(pl.col("approver").is_in(members["approver"].implode()))
        return pl.all_horizontal(tests) if tests else pl.lit(True)

    @cached_property
    def _shown(self) -> dict[str, set[str | None]]:
        rows = rows_in(self.assessment.records, self.verdict.period).select("source", "gate", "approver")
        rows = rows.filter(self.matches)
        return {
            name: {self.filters[name]} if name in self.filters else set(rows[name].unique()) for name in rows.columns
        }

    def shows(self, **names: str | None) -> bool:
        """Whether a gate, approver or source has a record in the period that passes the filters."""
        return not self.filters or all(name in self._shown[column] for column, name in names.items())

    def narrowed(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A frame's rows for the period, and for the gates and approvers that the filters leave."""
        columns = [name for name in ("gate", "approver") if name in frame.columns and self.filters]
        kept = (pl.col(name).is_in(pl.Series(list(self._shown[name]), dtype=pl.String).implode()) for name in columns)
        return self.of_period(frame).filter(pl.lit(True), *kept)

    @cached_property
    def causes(self) -> list[Cause]:
        """The period's causes, cut down to the findings about a gate or approver that the filters leave."""
        kept = (list(filter(self._concerns, cause.findings)) for cause in self.verdict.causes)
        causes = [Cause(findings[0], tuple(findings[1:])) for findings in kept if findings]
        return sorted(causes, key=lambda cause: RANK[cause.lead.severity])

    def _concerns(self, finding: Finding) -> bool:
        about = {name: value for name, value in (("gate", finding.gate), ("approver", finding.approver)) if value}
        if about or not self.filters:
            return self.shows(**about)
        return any(source and (finding.subject or "").startswith(source) for source in self._shown["source"])

    def finding(self, parameter: str) -> Finding | None:
        wanted = self.query.get(parameter)
        return next((finding for finding in self.verdict.findings if finding.id == wanted), None) if wanted else None

    def not_narrowed(self, what: str, *, by: tuple[str, ...] = ()) -> Html | None:
        """Says which of the filters in force a figure ignores. `by` are the ones it follows."""
        ignored = [name for name in self.filters if name not in by]
        filters = "filters" if len(ignored) > 1 else "filter"
        return aside(f"{what} not narrowed by the {listed(ignored)} {filters}.") if ignored else None

    @cached_property
    def casebook(self) -> Casebook:
        dataset, today = self.visit.dataset, self.visit.now().date()
        return casebook_for(self.assessment, self.verdict, self.reviews, today, lambda: dataset.monthly)

    @cached_property
    def reviews(self) -> list[Review]:
        """Notes are free text about anyone, so only reviewers read them."""
        workspace = self.visit.workspace
        if self.visit.audience.role != "reviewer":
            return []
        try:
            return self.visit.practice if workspace.is_sample else workspace.reviews(self.visit.dataset.snapshot)
        except OversightError as error:
            write(notice("watch", f"Reviews and sign-offs cannot be shown. {error}"))
            return []
