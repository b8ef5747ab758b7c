"""A true list of decisions, cut into overlapping exports in random dress, comes out of the history as that list."""

import csv
import os
import random
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from oversight_health.evidence.corrections import withdraw
from oversight_health.evidence.reviews.review_entries import Reviewer
from tests.support.history import workspace_in

ZONE = "Europe/Berlin"
START = datetime(2026, 4, 1, 7, tzinfo=UTC)
PEOPLE = ["Ana Ruiz", "Ben Okafor", "José Núñez"]
HEADINGS = [
    ("id", "tool", "status", "approver", "requested_at", "decided_at", "comment", "site"),
    ("Request ID", "Action", "Decision", "Approved by", "Requested", "Decided", "Comment", "Site"),
]


@dataclass(frozen=True)
class Decision:
    request: str
    gate: str
    outcome: str
    approver: str
    asked: datetime
    decided: datetime


def true_decisions(chance):
    """With twins that only their ids tell apart, second signatures, and answers that take days."""
    decisions, asked = [], START
    for number in range(1, 61):
        asked += timedelta(seconds=chance.randrange(600, 120_000))
        wait = timedelta(seconds=chance.choice([chance.randrange(5, 4000), chance.randrange(200_000, 900_000)]))
        first, second = chance.sample(PEOPLE, 2)
        outcome = chance.choice(["approved"] * 4 + ["rejected"])
        decisions.append(
            Decision(f"REQ-{number:04}", chance.choice(["refund", "email"]), outcome, first, asked, asked + wait)
        )
        if chance.random() < 0.08:
            decisions.append(replace(decisions[-1], request=f"REQ-{number + 100:04}"))
        elif chance.random() < 0.12:
            decisions.append(replace(decisions[-1], approver=second, decided=asked + wait + timedelta(hours=30)))
    return decisions


def export(path, decisions, since, until, chance):
    """What the system would export at `until`: requests that were open at `since`, or came later."""
    has_id, has_comment, has_gate = (chance.random() < share for share in (0.5, 0.5, 0.85))
    spelling = chance.choice(["%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%d/%m/%Y %H:%M:%S"])
    case, headings = chance.choice([str, str.upper]), chance.choice(HEADINGS)
    rows, seen = [], set()
    for it in decisions:
        asked, decided = (time.astimezone(ZoneInfo(ZONE)).strftime(spelling) for time in (it.asked, it.decided))
        if since <= it.decided < until:
            rows.append([it.request, it.gate, it.outcome, case(it.approver), asked, decided, "ok", "Leeds"])
        elif it.asked < until <= it.decided and it.request not in seen:
            rows.append([it.request, it.gate, "pending", "", asked, "", "", "Leeds"])
        seen.add(it.request)
    columns = [place for place, kept in enumerate([has_id, has_gate, *[True] * 4, has_comment, True]) if kept]
    chance.shuffle(columns)
    chance.shuffle(rows)
    with path.open("w", newline="", encoding="utf-8") as file:
        lines = csv.writer(file, delimiter=chance.choice(",;"))
        lines.writerows([row[place] for place in columns] for row in (headings, *rows))
    return path


def workspace(folder, *sources):
    return workspace_in(folder, *sources, timezone=ZONE, date_order="day-first")


def sync(folder, location, **source):
    opened = workspace(folder, {"location": str(location), **source})
    return opened.sync(opened.settings.history)[0]


def as_counted(rows):
    minute = {"second": 0, "microsecond": 0}
    return Counter(
        (outcome, who and who.upper(), asked.replace(**minute), decided and decided.replace(**minute))
        for outcome, who, asked, decided in rows
    )


def found_in(snapshot):
    return as_counted(snapshot.records.select("outcome", "approver", "requested_at", "decided_at").rows())


# With seeds 37 and 57, a wrong time zone makes two signatures take each other's records.
@pytest.mark.parametrize("seed", sorted({*range(int(os.environ.get("SEEDS", 10))), 37, 57}))
def test_the_history_equals_the_true_list(slow, tmp_path, seed):
    chance = random.Random(seed)
    decisions = true_decisions(chance)
    truth = as_counted((it.outcome, it.approver, it.asked, it.decided) for it in decisions)
    days = [0, *sorted(chance.sample(range(8, 38), 3)), 200]
    (tmp_path / "exports").mkdir()
    files = []
    for number in range(4):
        since, until = (
            START + timedelta(days[number] - chance.choice([0, 3, 12, 50])),
            START + timedelta(days[number + 1]),
        )
        path = tmp_path / "exports" / f"{chance.random():.6f}.csv"
        files.append(export(path, decisions, since, until, chance))
    one_name = chance.random() < 0.5

    def deliver(path, **source):
        if one_name:
            (tmp_path / "log.csv").write_bytes(path.read_bytes())
        return sync(tmp_path, tmp_path / "log.csv" if one_name else path, **source)

    corrections = []
    for path in chance.sample(files, len(files)):
        mistakes = [
            {"timezone": "UTC"},
            {"outcomes": {"edited": ["rejected"]}},
            {"columns": {"approver": "site"}},
        ]
        if mistake := chance.choice([*mistakes, None, None, None]):
            corrections.append(path)
        deliver(path, **(mistake or {}))
        if chance.random() < 0.2:
            other = tmp_path / "test-system.csv"
            export(other, true_decisions(chance), START, START + timedelta(30), chance)
            number = sync(tmp_path, other).imports[0][0]
            withdraw(workspace(tmp_path).settings.history, number, Reviewer(name="Dana"), datetime.now(UTC), "", {})
    for path in corrections:
        deliver(path)

    history = workspace(tmp_path).read()
    assert found_in(history) == truth
    assert (history.earlier.height, [account.in_doubt for account in history.accounts]) == (0, [0])
    assert [deliver(path).held for path in files] == [len(decisions)] * 4
    assert found_in(workspace(tmp_path).read()) == truth
    for sources in ([{"location": str(path)} for path in files], [{"location": str(tmp_path / "exports")}]):
        assert found_in(replace(workspace(tmp_path, *sources), uses_history=False).read()) == truth
