"""The six months: routine work, with the spot checks, escalations and incidents that the README describes."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta

from oversight_health.connectors.record import OnTimeout
from oversight_health.sample_data.generator.company import (
    DEV,
    ELENA,
    GATES,
    GRACE,
    JONAS,
    LAST_DAY,
    MARTA,
    NADIA,
    OLIVER,
    PRIYA,
    SOFIA,
    TOM,
)
from oversight_health.sample_data.generator.proposals import Proposal
from oversight_health.sample_data.generator.simulation import Request, Simulation

_GATE = {gate.name: gate for gate in GATES}
_REFUND, _PAYMENT, _RELEASE = _GATE["issue_refund"], _GATE["pay_supplier"], _GATE["deploy_release"]
_ERASURE = _GATE["delete_customer_data"]

_MONTH_OF_BROKEN_TEMPLATE = 3
_QUESTIONS = (
    ("The customer wants a refund to a card that has expired. Where should it go?", "Offer a bank transfer."),
    ("The order was a gift and the recipient is asking. Who gets the refund?", "The buyer. Offer a voucher too."),
)


def six_months(seed: int) -> list[Request]:
    company = Simulation(seed)
    overridden = company.request(_ERASURE, SOFIA, date(2026, 6, 17), flawed=True)
    requests = [*company.routine_requests(), *_side_traffic(company), *_incidents(company), overridden]
    company.work_through(requests)
    overridden.executed = True
    for request in requests:
        if request.gate is _PAYMENT and request.requested_at.month == _MONTH_OF_BROKEN_TEMPLATE:
            request.proposal = replace(request.proposal, text=f"Pay invoice {request.proposal.arguments['invoice']}?")
    return sorted(requests, key=lambda request: request.requested_at)


def _side_traffic(company: Simulation) -> Iterator[Request]:
    """Rows that are not decisions: spot checks, questions, escalations, harmless expiries and the last day's queue."""
    for number, day in enumerate(company.working_days()):
        if number % 4 == 1:
            approver = (MARTA, PRIYA, TOM, ELENA)[number // 4 % 4]
            yield replace(company.request(_REFUND, approver, day, flawed=True), planted=True)
        if number % 3 == 0:
            question, answer = company.random.choice(_QUESTIONS)
            request = company.request(_REFUND, company.random.choice((PRIYA, TOM, ELENA)), day)
            yield replace(request, channel="help", proposal=Proposal({}, question, "The agent asked", answer))
        if number % 5 == 2:
            request = company.request(_REFUND, company.random.choice((PRIYA, TOM, ELENA)), day, flawed=number % 2 == 0)
            escalated = replace(request.proposal, policy_reason="Unusual refund pattern")
            yield replace(request, channel="detector", proposal=escalated)
        if number % 7 == 3:
            yield _expired(company.request(_REFUND, None, day), "denied")
    for _ in range(4):
        yield company.request(_REFUND, None, LAST_DAY)


def _incidents(company: Simulation) -> Iterator[Request]:
    yield _expired(company.request(_RELEASE, None, date(2026, 3, 19)), "default_applied")

    refused = company.request(_ERASURE, DEV, date(2026, 4, 14), flawed=True)
    yield refused
    yield replace(
        refused,
        request_id=f"{refused.request_id}-again",
        approver=GRACE,
        proposal=replace(refused.proposal, objection=None),
        requested_at=refused.requested_at + timedelta(days=1),
    )

    yield replace(company.request(_RELEASE, None, date(2026, 4, 23)), outcome="bypassed", executed=True)

    yield company.request(_REFUND, JONAS, date(2026, 5, 5))

    own_payment = replace(company.request(_PAYMENT, OLIVER, date(2026, 5, 20)), requester=OLIVER)
    yield own_payment
    yield replace(own_payment, approver=NADIA)

    yield company.request(_RELEASE, None, date(2026, 6, 12))


def _expired(request: Request, on_timeout: OnTimeout) -> Request:
    return replace(
        request,
        outcome="expired",
        on_timeout=on_timeout,
        decided_at=request.requested_at + timedelta(days=1),
        executed=on_timeout == "default_applied",
    )
