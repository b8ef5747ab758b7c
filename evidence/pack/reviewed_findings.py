"""Findings with their reviews, and sign-offs, as the report shows them."""

from dataclasses import dataclass

from oversight_health.analytics.findings import Finding
from oversight_health.analytics.presentation.cells import Cell, Column, Table, count, numeric, status
from oversight_health.analytics.presentation.words import DETAILS, NEXT_STEP, details
from oversight_health.evidence.pack.period_report import Report
from oversight_health.evidence.reviews.review_states import ReviewState

_MOST_CAVEATS = 5


@dataclass(frozen=True)
class Reviewed:
    finding: Finding
    review: ReviewState

    @property
    def state(self) -> str:
        return self.review.mark.text

    @property
    def remarks(self) -> list[str]:
        """Where the review stands, and then every other entry about the finding, each with its note."""
        said = [entry for entry, _ in self.review.said]
        others = (f"{it.sentence} {it.quoted}".strip() for it in self.review.entries if it not in said and it.note)
        return [*self.review.lines, *(f"Earlier: {line}" for line in others)]


@dataclass(frozen=True)
class Item:
    """The findings with one cause, under the number by which the report refers to them."""

    number: int
    lead: Reviewed
    related: tuple[Reviewed, ...]


def items_of(report: Report) -> list[Item]:
    items, book = [], report.casebook(report.verdict)
    for number, cause in enumerate(report.verdict.causes, 1):
        lead, *related = (Reviewed(finding, book.state(finding)) for finding in cause.findings)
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


def carried(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [it.found_in, status(it.severity), it.heading, it.mark, "\n".join(it.remarks)]
        for it in report.inputs.follow_through.carried
    ]
    columns = [Column("Found in", 1.4), Column("Status", 1.1), Column("Finding", 3), Column("Review", 1.7)]
    note = "Findings of earlier periods that are still open, or were lately fixed. Their own reports have the notes."
    return Table("Carried forward", [*columns, Column("Entries", 4.5)], rows, note, "Nothing earlier is still open.")


def sign_offs(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [month.period.title, signed.mark, "\n".join(signed.lines)] for month, signed in report.sign_offs
    ]
    columns = [Column("Month", 1.6), Column("State", 1.8), Column("Details", 6)]
    return Table(
        "Sign-off", columns, rows, when_empty="Sign-off is by calendar month, and this period holds none with records."
    )


def sign_off_summary(report: Report) -> str | None:
    """For the first page."""
    states = [signed for _, signed in report.sign_offs]
    if len(states) <= 1:
        return states[0].sentence if states else None
    standing = sum(signed.state == "signed" for signed in states)
    said = [f"{standing} of {len(states)} months are signed off with the figures as they now stand."]
    said += [f"{month.period.title}: {' '.join(it.caveats)}" for month, it in report.sign_offs if it.caveats]
    return " ".join(said if len(said) <= _MOST_CAVEATS else [*said[:_MOST_CAVEATS], "Sign-off has more caveats."])
