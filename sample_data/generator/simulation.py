"""The working days: requests arrive, and each approver works through theirs in a few sittings."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from math import log
from random import Random

from oversight_health.connectors.record import Channel, OnTimeout, Outcome
from oversight_health.sample_data.generator.company import (
    FIRST_DAY,
    GATES,
    LAST_DAY,
    YUKI,
    ZONE,
    Gate,
    is_overwhelmed,
)
from oversight_health.sample_data.generator.proposals import Proposal, propose

# The expert finds fault with requests that her colleagues would let through.
_EXPERTS_EYE = 1.5
_REQUESTERS = {"support-desk": "support-agent", "back-office": "operations-agent", "it-agent": "it-agent"}


@dataclass
class Request:
    """One action put to one approver."""

    request_id: str
    thread_id: str
    gate: Gate
    proposal: Proposal
    approver: str | None
    requester: str
    requested_at: datetime
    channel: Channel = "approval"
    outcome: Outcome = "pending"
    opened_at: datetime | None = None
    decided_at: datetime | None = None
    comment: str | None = None
    on_timeout: OnTimeout | None = None
    executed: bool | None = None
    planted: bool = False


class Simulation:
    def __init__(self, seed: int, requests_made: int = 0) -> None:
        self.random = Random(seed)
        self._owed: dict[tuple[str, ...], float] = defaultdict(self.random.random)
        self._requests_made = requests_made

    def working_days(self) -> Iterator[date]:
        days = (FIRST_DAY + timedelta(days=number) for number in range((LAST_DAY - FIRST_DAY).days + 1))
        return (day for day in days if day.weekday() < 5)

    def request(self, gate: Gate, approver: str | None, day: date, *, flawed: bool = False) -> Request:
        self._requests_made += 1
        return Request(
            request_id=f"req-{self._requests_made:05}",
            thread_id=f"case-{self._requests_made:05}",
            gate=gate,
            proposal=propose(gate.name, flawed, self.random),
            approver=approver,
            requester=_REQUESTERS[gate.store],
            requested_at=_at(day, self.random.uniform(8, 16)),
        )

    def routine_requests(self) -> Iterator[Request]:
        for day in self.working_days():
            for gate in GATES:
                rota = gate.rota(day)
                for approver, per_day in rota.items():
                    flawed_share = gate.flawed_share * (_EXPERTS_EYE if approver == YUKI else 1)
                    for _ in range(self._count(per_day, "requests", gate.name, approver)):
                        flawed = self._count(flawed_share, "flaws", gate.name, approver) > 0
                        request = self.request(gate, approver, day, flawed=flawed)
                        yield request
                        if gate.signatures == 2 and not flawed:
                            yield replace(request, approver=self.random.choice([n for n in rota if n != approver]))

    def work_through(self, requests: list[Request]) -> None:
        """Have each approver answer their pending requests on the day that they arrived."""
        queues: dict[tuple[str, date], list[Request]] = defaultdict(list)
        for request in sorted(requests, key=lambda request: request.requested_at):
            if request.approver and request.outcome == "pending":
                queues[request.approver, request.requested_at.date()].append(request)
        for (approver, day), queue in queues.items():
            hours = (12.5, 18.6) if is_overwhelmed(approver, day) else (10.2, 13.4, 16.2)
            sittings = [_at(day, hour + self.random.uniform(0, 0.8)) for hour in hours]
            now = sittings[0]
            for request in queue:
                sitting = next(start for start in sittings if start > request.requested_at)
                request.opened_at = max(now, sitting) + timedelta(seconds=self.random.uniform(0.6, 2))
                request.decided_at = now = request.opened_at + timedelta(seconds=self._answer(request, approver, day))

    def _answer(self, request: Request, approver: str, day: date) -> float:
        """Decide the request, and return the seconds that it took."""
        objection = request.proposal.objection
        if request.channel == "help":
            request.outcome, request.comment = "responded", objection
            return self._seconds(70)
        if is_overwhelmed(approver, day) and (request.planted or self.random.random() < 0.92):
            objection, seconds = None, self._seconds(2.6)
        elif approver == YUKI:
            seconds = self._seconds(15 if objection else 6)
        else:
            seconds = self._seconds(140 if objection or self.random.random() < 0.15 else 30)
        if objection:
            amendable = request.gate.name == "change_price" and self.random.random() < 0.4
            request.outcome, request.comment = "edited" if amendable else "rejected", objection
        else:
            request.outcome = "approved"
        request.executed = request.outcome != "rejected" and not request.planted
        return seconds

    def _seconds(self, median: float) -> float:
        return self.random.lognormvariate(log(median), 0.4)

    def _count(self, mean: float, *tally: str) -> int:
        """A random count whose running total stays near the mean, so that chance tells no story of its own."""
        self._owed[tally] += mean * self.random.uniform(0.6, 1.4)
        count = int(self._owed[tally])
        self._owed[tally] -= count
        return count


def _at(day: date, hour: float) -> datetime:
    return (datetime.combine(day, time(), ZONE) + timedelta(hours=hour)).astimezone(UTC)
