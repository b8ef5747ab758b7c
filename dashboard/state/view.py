"""What the URL asks to see: a period, and filters that narrow what is shown and never change a verdict."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar, cast
from urllib.parse import urlencode

import polars as pl

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.audiences.narrowing import FILTERS, WHERE, Narrowing
from oversight_health.analytics.causes import Cause
from oversight_health.analytics.findings import RANK, Finding
from oversight_health.analytics.gates.gate_verdicts import GateVerdict
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import counted, listed
from oversight_health.connectors.errors import OversightError
from oversight_health.dashboard.components.markup import Html, aside, link, notice, tag, write
from oversight_health.dashboard.state.visit import Visit
from oversight_health.evidence.privacy.private_reviews import casebook_for
from oversight_health.evidence.reviews.casebook import Casebook
from oversight_health.evidence.reviews.review_entries import Review

_KEPT_ACROSS_PAGES = ("period", *FILTERS)
NO_FILTERS = dict.fromkeys(FILTERS)

Result = TypeVar("Result")


def address_of(page: str, query: Mapping[str, str | None]) -> str:
    written = urlencode({name: value for name, value in query.items() if value is not None})
    return f"./{page}?{written}" if written else f"./{page}"


def period_and_filters(query: Mapping[str, str]) -> dict[str, str]:
    """The part of an address that a link to another page keeps."""
    return {name: value for name, value in query.items() if name in _KEPT_ACROSS_PAGES}


@dataclass(frozen=True)
class View:
    visit: Visit
    page: str
    assessment: Assessment
    verdict: PeriodVerdict
    query: Mapping[str, str]
    """The URL's parameters, with the period that is shown, and without any filter that could not be used."""
    filters: Mapping[str, str]
    """Those of the URL's filters that this page follows."""

    @property
    def gate(self) -> str | None:
        return self.filters.get("gate")

    @property
    def judged(self) -> GateVerdict | None:
        """The chosen gate's verdict, or the whole queue's. None when the gate had no request in the period."""
        return self.verdict.gate(self.gate)

    @property
    def file_label(self) -> str:
        """The period, as part of a file's name."""
        return self.verdict.label.replace("..", "-to-")

    @property
    def months(self) -> tuple[PeriodVerdict, ...]:
        return self.visit.dataset.monthly.months

    def address(self, page: str | None = None, **changes: str | None) -> str:
        """A link that keeps the period and filters, or with no `page`, everything. None removes a parameter.

        It is empty where the visitor cannot open that page."""
        if page is not None and not self.visit.may_open(page):
            return ""
        kept = self.query if page is None else period_and_filters(self.query)
        return address_of(self.page if page is None else page, {**kept, **changes})

    def records_address(self, **only: str | None) -> str:
        """A link to the records behind a figure. Filters that did not narrow the figure must not narrow them."""
        if not (self.visit.audience.sees_people or "finding" in only):
            return ""
        narrowed_by = FILTERS if "finding" in only else WHERE if only.get("show") == "waiting" else ()
        kept = {name: self.filters.get(name) if name in narrowed_by else None for name in FILTERS}
        return self.address("records", **kept | only)

    def records_link(self, finding: Finding, classes: str = "") -> Html | None:
        """To a finding's threads, or its records. The filters narrow those records, unless they would leave none."""
        if threads := finding.thread_ids:
            if len(threads) == 1 and (address := self.thread_address(threads[0])):
                return link(address, "See the thread", classes=classes)
            address = self.address("tools", finding=finding.id)
            return link(address, f"See {counted(len(threads), 'thread')}", classes=classes)
        cited = len(finding.record_ids)
        left = cited and self.narrowing.count_in(finding)
        address = self.records_address(finding=finding.id, **({} if left else NO_FILTERS))
        part = f"{left:,} of " if 0 < left < cited else ""
        return link(address, f"See {part}{counted(cited, 'record')}", classes=classes) if cited else None

    def thread_address(self, thread_id: str) -> str:
        """Empty unless the visitor sees everything: a timeline has each approver, time of day and argument."""
        return self.address("tools", thread=thread_id) if self.visit.audience.sees_everything else ""

    def remembered(self, asked: object, work_out: Callable[[], Result]) -> Result:
        """This page's one slow result. It is worked out again only for another assessment, period or `asked`."""
        last, question = self.visit.results.get(self.page), (self.verdict.label, asked)
        if not (last and last[0] is self.assessment and last[1] == question):
            last = self.visit.results[self.page] = self.assessment, question, work_out()
        return cast(Result, last[2])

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

    @cached_property
    def causes(self) -> list[Cause]:
        """The period's causes, cut down to the findings that the filters leave."""
        left = {finding.id for finding in self.narrowing.among(self.verdict.findings)}
        kept = ([finding for finding in cause.findings if finding.id in left] for cause in self.verdict.causes)
        causes = [Cause(findings[0], tuple(findings[1:])) for findings in kept if findings]
        return sorted(causes, key=lambda cause: RANK[cause.lead.severity])

    def hidden(self, findings: Sequence[Finding]) -> Html | None:
        """Says how many of these findings the filters hide, so that a short list is not taken for a clean one."""
        if not (count := len(findings) - len(self.narrowing.among(findings))):
            return None
        everything = link(self.address(**NO_FILTERS), "Show all.")
        return tag("span", f"The filters hide {counted(count, 'finding')}. ", everything)

    @property
    def finding(self) -> Finding | None:
        """The period's finding that the address names."""
        return next((finding for finding in self.verdict.findings if finding.id == self.query.get("finding")), None)

    def not_narrowed(self, what: str, *, by: tuple[str, ...] = ()) -> Html | None:
        """Says which of the filters in force a figure ignores. `by` are the ones it follows."""
        return ignored_filters(what, [name for name in self.filters if name not in by])

    @cached_property
    def casebook(self) -> Casebook:
        dataset, today = self.visit.dataset, self.visit.now().date()
        return casebook_for(self.assessment, self.verdict, self.reviews, today, lambda: dataset.monthly)

    @cached_property
    def reviews(self) -> list[Review]:
        try:
            return self.visit.reviews() if self.visit.is_reviewer else []
        except OversightError as error:
            write(notice("watch", f"Reviews and sign-offs cannot be shown. {error}"))
            return []


def ignored_filters(what: str, names: Sequence[str]) -> Html | None:
    filters = "filters" if len(names) > 1 else "filter"
    return aside(f"{what} not narrowed by the {listed(names)} {filters}.") if names else None
