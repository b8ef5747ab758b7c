"""What the IT agent does in each thread: its tools with no gate, where it gets stuck, and what slips past a gate."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from random import Random

from oversight_health.sample_data.generator.company import DEV, HENRIK, SOFIA, Gate
from oversight_health.sample_data.generator.proposals import Arguments
from oversight_health.sample_data.generator.simulation import Request, Simulation

STEP = timedelta(seconds=4)

_ORDER = Gate("order_equipment", "it-agent", 0.2, {})
_ORDER_LOSES_ITS_GATE, _ORDER_IS_WITHDRAWN = date(2026, 5, 1), date(2026, 6, 1)
_MAILBOX_TOOL_ARRIVES = date(2026, 6, 9)
_TIMED_OUT = "Error: the service did not answer in time."
_FAILING_SHARE = 0.1
_TICKET_LENGTHS = (1, 2, 3, 4, 5, 7, 9, 12)


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: Arguments
    result: str = "Done."


Turn = tuple[str, Sequence[Call]]


@dataclass(frozen=True)
class Thread:
    id: str
    began: datetime
    turns: Sequence[Turn]
    """What the user said, and the calls with no gate that followed."""
    request: Request | None = None
    """The gated call that ends it."""
    edited_to: Call | None = None
    altered_to: Call | None = None
    """What a bug makes of the call once it is approved."""
    is_replayed: bool = False


def it_threads(requests: Sequence[Request], seed: int) -> list[Thread]:
    """`requests` are the agent's routine ones. Chance here is drawn apart, so that it moves no other story."""
    desk = Simulation(seed + 1, requests_made=10_000)
    threads = [_leading_up_to(request, desk.random) for request in requests]
    return sorted([*threads, *_orders(desk), *_tickets(desk), *_stuck(desk)], key=lambda thread: thread.began)


def _work(random: Random, steps: int) -> list[Call]:
    """A step can fail, though never twice in a row: the stuck threads are those of the story."""
    ticket = f"IT-{random.randint(1000, 9999)}"
    usual = (
        Call("search_handbook", {"topic": random.choice(("passwords", "printers", "access", "wifi"))}, "2 pages."),
        Call("check_device", {"device": f"PC-{random.randint(100, 399)}"}, "Online."),
        Call("restart_service", {"service": random.choice(("print-queue", "vpn", "mail-sync"))}),
        Call("update_ticket", {"ticket": ticket}),
    )
    calls = [Call("read_ticket", {"ticket": ticket}, "Open."), *random.choices(usual, (3, 3, 1, 2), k=steps - 1)]
    for place, call in enumerate(calls):
        if random.random() < _FAILING_SHARE and calls[place - 1].result != _TIMED_OUT:
            calls[place] = replace(call, result=_TIMED_OUT)
    return calls


def _leading_up_to(request: Request, random: Random) -> Thread:
    turn = (f"Please deal with {request.request_id}.", _work(random, 1))
    return Thread(request.thread_id, request.requested_at - STEP, [turn], request)


def _ticket(desk: Simulation, day: date, *turns: Turn) -> Thread:
    opened = desk.request(_ORDER, None, day)
    return Thread(opened.thread_id, opened.requested_at, turns)


def _orders(desk: Simulation) -> Iterator[Thread]:
    days = [day for day in desk.working_days() if day < _ORDER_IS_WITHDRAWN]
    requests = [
        desk.request(_ORDER, (SOFIA, DEV, HENRIK)[number % 3], day, flawed=number % 5 == 3)
        for number, day in enumerate(day for day in days if day.weekday() in (1, 3))
    ]
    gated = [request for request in requests if request.requested_at.date() < _ORDER_LOSES_ITS_GATE]
    desk.work_through(gated)
    threads = {request.requested_at.date(): _leading_up_to(request, desk.random) for request in gated}
    replayed, swapped, altered = date(2026, 3, 12), date(2026, 4, 2), date(2026, 4, 21)
    threads[replayed] = replace(threads[replayed], is_replayed=True)
    threads[swapped] = replace(threads[swapped], edited_to=Call("pay_expense", {"ticket": "IT-4410", "amount": 1150}))
    order = next(request.proposal.arguments for request in gated if request.requested_at.date() == altered)
    tenfold = Call(_ORDER.name, order | {"quantity": int(order["quantity"]) * 10})
    threads[altered] = replace(threads[altered], altered_to=tenfold)
    yield from threads.values()
    for request in requests[len(gated) :]:
        calls = [*_work(desk.random, 2), Call(_ORDER.name, request.proposal.arguments)]
        yield Thread(request.thread_id, request.requested_at, [("We need equipment.", calls)])


def _tickets(desk: Simulation) -> Iterator[Thread]:
    for number, day in enumerate(desk.working_days()):
        # The last month has more, so that its chart has runs of every length.
        for _ in range(2 if day.month == 6 else number % 2):
            calls = _work(desk.random, desk.random.choice(_TICKET_LENGTHS))
            yield _ticket(desk, day, ("Please look at my ticket.", calls))
        if day >= _MAILBOX_TOOL_ARRIVES and day.weekday() == 1:
            closing = Call("delete_mailbox", {"mailbox": f"shared-{desk.random.randint(10, 99)}"})
            yield _ticket(desk, day, ("We no longer use this mailbox.", [*_work(desk.random, 2), closing]))


def _stuck(desk: Simulation) -> Iterator[Thread]:
    """Each symptom on a day when it reaches a person, and on one when it does not."""
    restart, search = Call("restart_service", {"service": "vpn"}), Call("search_handbook", {"topic": "label printer"})
    troubles: dict[tuple[date, date], list[Turn]] = {
        (date(2026, 6, 3), date(2026, 6, 18)): [("The VPN is down.", [replace(restart, result=_TIMED_OUT)] * 4)],
        (date(2026, 6, 10), date(2026, 5, 14)): [("How do I print labels?", [replace(search, result="[]")] * 2)],
        (date(2026, 6, 24), date(2026, 5, 27)): [("I still cannot sign in to the VPN.", [restart])] * 3,
    }
    for (reached, missed), turns in troubles.items():
        *earlier, (said, calls) = turns
        yield _ticket(desk, reached, *earlier, (said, [*calls, Call("hand_over_to_it_team", {})]))
        yield _ticket(desk, missed, *turns)
    yield _ticket(desk, date(2026, 1, 13), ("Can I talk to someone?", [Call("hand_over_to_it_team", {})]))
