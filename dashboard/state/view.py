"""What the URL asks to see: a period, and filters that narrow what is shown and never change a verdict."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

import polars as pl

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.audiences.narrowing import FILTERS as FILTERS
from oversight_health.analytics.audiences.narrowing import WHERE, Narrowing
from oversight_health.analytics.causes import Cause
from oversight_health.analytics.findings import RANK, Finding
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import counted, listed
from oversight_health.connectors.errors import OversightError
from oversight_health.dashboard.components.markup import Html, aside, link, notice, tag, write
from oversight_health.dashboard.state.visit import Visit
from oversight_health.evidence.privacy.team_reviews import casebook_for
from oversight_health.evidence.reviews.casebook import Casebook
from oversight_health.evidence.reviews.review_entries import Review

HELD_ACROSS_PAGES = ("period", *FILTERS)

# The filters that each page follows. Any other is kept from the page, and the bar says that it does not apply.
_FOLLOWED = {
    **dict.fromkeys(("", "gates", "controls", "workload", "approver", "records"), FILTERS),
    **dict.fromkeys(("trends", "advice", "spot-checks"), ("gate",)),
}


@dataclass(frozen=True)
class View:
    visit: Visit
    page: str
    assessment: Assessment
    verdict: PeriodVerdict
    query: Mapping[str, str]
    """The URL's parameters, with the period that is shown, and without any filter that could not be used."""

    @cached_property
    def filters(self) -> dict[str, str]:
        """The filters in force on this page."""
        return {name: self.query[name] for name in _FOLLOWED.get(self.page, ()) if name in self.query}

    @property
    def unfollowed(self) -> Html | None:
        """Says which filters are set, and do nothing on this page."""
        return _ignoring("This page is", [name for name in FILTERS if name in self.query and name not in self.filters])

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
        narrowed_by = FILTERS if "finding" in only else WHERE if only.get("show") == "waiting" else ()
        kept = {name: self.filters.get(name) if name in narrowed_by else None for name in FILTERS}
        return self.address("records", **kept | only)

    def records_link(self, finding: Finding, classes: str = "") -> Html | None:
        """To a finding's records under the filters, or to all of them where the filters leave none."""
        cited = len(finding.record_ids)
        left = cited and self.narrowing.count_in(finding)
        address = self.records_address(finding=finding.id, **({} if left else dict.fromkeys(FILTERS)))
        part = f"{left:,} of " if 0 < left < cited else ""
        return link(address, f"See {part}{counted(cited, 'record')}", classes=classes) if cited else None

    def of_period(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.filter(pl.col("period") == self.verdict.label)

    @cached_property
    def narrowing(self) -> Narrowing:
        return Narrowing(self.assessment, self.verdict.period, self.filters)

    def shows(self, **names: str | None) -> bool:
        """Whether the filters leave a gate or approver."""
        return all(self.narrowing.shows(column, name) for column, name in names.items())

    def narrowed(self, frame: pl.DataFrame) -> pl.DataFrame:
        """A frame's rows for the period, and for the gates and approvers that the filters leave."""
        rows = self.of_period(frame)
        for column in {"gate", "approver"}.intersection(rows.columns) if self.filters else ():
            left = [name for name in rows[column].unique() if self.narrowing.shows(column, name)]
            rows = rows.filter(pl.col(column).is_in(pl.Series(left, dtype=pl.String).implode()))
        return rows

    def among(self, findings: Sequence[Finding]) -> list[Finding]:
        """Those of these findings, of any period, that the filters leave."""
        return self.narrowing.among(findings)

    @cached_property
    def causes(self) -> list[Cause]:
        """The period's causes, cut down to the findings that the filters leave."""
        left = {finding.id for finding in self.among(self.verdict.findings)}
        kept = ([finding for finding in cause.findings if finding.id in left] for cause in self.verdict.causes)
        causes = [Cause(findings[0], tuple(findings[1:])) for findings in kept if findings]
        return sorted(causes, key=lambda cause: RANK[cause.lead.severity])

    def hidden(self, findings: Sequence[Finding]) -> Html | None:
        """Says how many of these findings the filters hide, so that a short list is not taken for a clean one."""
        if not (count := len(findings) - len(self.among(findings))):
            return None
        everything = link(self.address(**dict.fromkeys(FILTERS)), "Show all.")
        return tag("span", f"The filters hide {counted(count, 'finding')}. ", everything)

    def finding(self, parameter: str) -> Finding | None:
        wanted = self.query.get(parameter)
        return next((finding for finding in self.verdict.findings if finding.id == wanted), None) if wanted else None

    def not_narrowed(self, what: str, *, by: tuple[str, ...] = ()) -> Html | None:
        """Says which of the filters in force a figure ignores. `by` are the ones it follows."""
        return _ignoring(what, [name for name in self.filters if name not in by])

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


def _ignoring(what: str, names: Sequence[str]) -> Html | None:
    filters = "filters" if len(names) > 1 else "filter"
    return aside(f"{what} not narrowed by the {listed(names)} {filters}.") if names else None
