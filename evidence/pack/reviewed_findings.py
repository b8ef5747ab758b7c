"""Findings with their reviews, and sign-offs, as the report shows them."""

from dataclasses import dataclass

from oversight_health.analytics.findings import Finding, Severity, Status
from oversight_health.analytics.presentation.cells import Cell, Column, Mark, Table, count, numeric, status
from oversight_health.analytics.presentation.words import DETAILS, NEXT_STEP, details
from oversight_health.evidence.pack.period_report import Report
from oversight_health.evidence.reviews.review_entries import STATE_WORDS
from oversight_health.evidence.reviews.review_states import ReviewState

_SIGN_OFFS: dict[str, tuple[str, Status | Severity]] = {
    "unsigned": ("Not signed off", "insufficient_data"),
    "signed": ("Signed off", "clear"),
    "moved": ("Figures moved", "watch"),
}


@dataclass(frozen=True)
class Reviewed:
    finding: Finding
    review: ReviewState

    @property
    def state(self) -> str:
        return STATE_WORDS[self.review.state]

    @property
    def remarks(self) -> list[str]:
        """Where the review stands, and then every other entry about the finding, each with its note."""
        latest = self.review.latest
        entries = [(self.review.sentence, latest.note)] if latest else []
        entries += [(entry.sentence, entry.note) for entry in self.review.entries if entry is not latest]
        return [f"{sentence} “{note}”" if note else sentence for sentence, note in entries]


@dataclass(frozen=True)
class Item:
    """The findings with one cause, under the number by which the report refers to them."""

    number: int
    lead: Reviewed
    related: tuple[Reviewed, ...]


def items_of(report: Report) -> list[Item]:
    items = []
    for number, cause in enumerate(report.verdict.causes, 1):
        lead, *related = (Reviewed(finding, report.review_of(finding)) for finding in cause.findings)
        items.append(Item(number, lead, tuple(related)))
    return items


def findings(items: list[Item]) -> Table:
    columns = [
        *(*numeric("Item", width=0.6), Column("Status", 1.2), Column("Finding", 3), Column("About", 3)),
        *(Column("What was seen", 6), Column(NEXT_STEP, 5), *(Column(label, 5) for label in DETAILS)),
        *(Column("Review", 1.6), Column("Reviewers' entries", 5), *numeric("Records"), Column("Finding id", 3)),
    ]
    rows = []
    for item in items:
        for reviewed in (item.lead, *item.related):
            finding = reviewed.finding
            rows.append(
                [
                    *(count(item.number), status(finding.severity), finding.title, finding.about),
                    *(finding.message, finding.next_step),
                    *(" ".join(details(finding).get(label, ())) for label in DETAILS),
                    *(reviewed.state, "\n".join(reviewed.remarks), count(len(finding.record_ids)), finding.id),
                ]
            )
    return Table("Findings", columns, rows, "Findings with one cause share an item number.")


def sign_offs(report: Report) -> Table:
    rows: list[list[Cell]] = []
    for month, signed in report.sign_offs:
        note = f"“{signed.latest.note}”" if signed.latest and signed.latest.note else None
        details = " ".join(filter(None, [signed.sentence, *signed.moved, note]))
        rows.append([month.period.title, Mark(*_SIGN_OFFS[signed.state]), details])
    columns = [Column("Month", 1.6), Column("State", 1.8), Column("Details", 6)]
    return Table(
        "Sign-off", columns, rows, when_empty="Sign-off is by calendar month, and this period holds none with records."
    )
