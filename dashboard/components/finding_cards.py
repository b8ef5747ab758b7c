"""Findings, one item for each cause, each with its next step, its records and its review."""

from collections.abc import Sequence

from oversight_health.analytics.causes import Cause
from oversight_health.analytics.findings import Finding
from oversight_health.analytics.presentation.words import NEXT_STEP, caution, details, heading
from oversight_health.analytics.wording import counted, day_name
from oversight_health.dashboard.components.markup import (
    Content,
    Html,
    aside,
    folded,
    link,
    pill,
    prose,
    section,
    tag,
    write,
)
from oversight_health.dashboard.components.reviewing import review_link, take_review_request
from oversight_health.dashboard.components.tables import paged
from oversight_health.dashboard.state.view import View
from oversight_health.evidence.reviews.casebook import Followed
from oversight_health.evidence.reviews.review_states import ReviewState

_LEADING = 3
_MOST_RELATED = 12
_FOLD = "More about this finding"


def show_causes(view: View, causes: Sequence[Cause]) -> None:
    """The first three in full, and the rest as lines that open."""
    leading = [cause for cause in causes if cause.lead.severity != "info"][:_LEADING]
    rest = causes[len(leading) :]
    if leading:
        write(tag("div.findings", (_card(view, cause) for cause in leading)))
    if rest:
        with paged(len(rest), view.address(review=None), size=10) as rows:
            write(tag("div", (_line(view, cause) for cause in rest[rows])))
    take_review_request(view, lambda finding: next((cause.related for cause in causes if cause.lead is finding), ()))


def show_carried(view: View) -> None:
    """Earlier periods' findings that are still open, or were lately fixed."""
    everything = view.casebook.carried
    left = view.narrowing.among([it.finding for it in everything])
    carried = [it for it in everything if it.finding in left]
    if not everything:
        return
    hidden = f" The filters hide {len(everything) - len(carried):,}." if len(carried) < len(everything) else None
    write(section("Carried forward", "Earlier findings that are still open, or were lately fixed.", hidden))
    with paged(len(carried), "carried", size=5) as rows:
        write(tag("div.carried", (_carried_line(view, it) for it in carried[rows])))


def _carried_line(view: View, it: Followed) -> Html:
    finding, review, assigned = it.finding, it.review, it.review.assignment
    due = f", due {day_name(assigned.due)}" if assigned and assigned.due else ""
    owner = f"{assigned.owner}{due}" if assigned else None
    about = " · ".join(filter(None, [finding.about, it.period.title, owner]))
    # A finding that is known only from its reviews has no message, and no month's page to go to.
    month = link(view.address(period=it.period.label), f"See {it.period.title}", classes=".button")
    body = (
        (tag("p", prose(finding.message)), tag("p.next", _next_step(finding))) if finding.message else None,
        folded(_FOLD, more) if (more := _details(finding)) else None,
        map(aside, review.lines),
        tag("div.row.actions", month if finding.message else None, review_link(view, it.key, "Review", ".button")),
    )
    return _folded_line(finding, about, pill(review.mark.tone, review.mark.text), body)


def _card(view: View, cause: Cause) -> Html:
    lead, review = cause.lead, view.casebook.state(cause.lead)
    return tag(
        "article.card",
        tag("div.row", pill(lead.severity), tag("strong", _about(view, lead)), _review_pill(review)),
        tag("h3", lead.title),
        _body(view, cause, review),
    )


def _line(view: View, cause: Cause) -> Html:
    review = view.casebook.state(cause.lead)
    return _folded_line(cause.lead, cause.lead.about, _review_pill(review), _body(view, cause, review))


def _folded_line(finding: Finding, about: str, state: Content, body: Content) -> Html:
    title = (pill(finding.severity), " ", tag("strong", finding.title), tag("span.muted", f" · {about} "))
    return tag("details.folded", tag("summary", title, state), tag("div.stack", body))


def _body(view: View, cause: Cause, review: ReviewState) -> Content:
    lead, related = cause.lead, cause.related
    others = [_related(view, other) for other in related[:_MOST_RELATED]]
    if len(related) > _MOST_RELATED:
        others.append(aside(f"And {len(related) - _MOST_RELATED:,} more. Filter by gate or approver to see them."))
    fold = f"{_FOLD}, and {counted(len(related), 'other')} with the same cause" if related else _FOLD
    more = [*_details(lead), *others]
    return (
        tag("p", prose(lead.message)),
        tag("p.next", _next_step(lead)),
        aside(caution(cause.findings, f"“{_FOLD}”")),
        folded(fold, more) if more else None,
        map(aside, review.lines),
        tag("div.row.actions", view.records_link(lead, ".button"), review_link(view, lead.id, "Review", ".button")),
    )


def _next_step(finding: Finding) -> Content:
    return tag("strong", f"{NEXT_STEP}: "), prose(finding.next_step)


def _details(finding: Finding) -> list[Html]:
    return [
        tag("p", tag("strong", f"{label}: "), prose(" ".join(sentences)))
        for label, sentences in details(finding).items()
    ]


def _related(view: View, finding: Finding) -> Html:
    review = view.casebook.state(finding)
    return tag(
        "div.stack.related",
        tag("p", tag("strong", f"{heading(finding)}. "), prose(finding.message)),
        tag("p", _next_step(finding)),
        _details(finding),
        map(aside, review.lines),
        tag(
            "div.row",
            view.records_link(finding),
            review_link(view, finding.id, "Review this one"),
            _review_pill(review),
        ),
    )


def _about(view: View, finding: Finding) -> Content:
    if finding.approver:
        return link(view.address("approver", approver=finding.approver), finding.about)
    if finding.thread_ids:
        return link(view.address("tools"), finding.about)
    return link(view.address("gates", gate=finding.gate), finding.about) if finding.gate else finding.about


def _review_pill(review: ReviewState) -> Html | None:
    return None if review.state == "open" else pill(review.mark.tone, review.mark.text)
