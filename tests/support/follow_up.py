"""Simulated months at one gate, for following a finding through them."""

from datetime import UTC, datetime, timedelta

import polars as pl

from oversight_health.analytics.findings import Identity

SOON = str(datetime.now(UTC).date() + timedelta(days=90))
TOO_FAST = Identity("too_fast", "refund").id
PEOPLE = ("Ana Ruiz", "Ben Okafor", "Cai Wen")


def month_of(number, fast=0.0, count=132, people=PEOPLE, own=0):
    """A month of 2026 in which a share of the approvals took a second, and the first `own` were the approver's own."""
    rows = []
    for place in range(count):
        decided = datetime(2026, number, 2 + place % 26, 9, tzinfo=UTC) + timedelta(minutes=place, seconds=7)
        is_fast = int((place + 1) * fast) > int(place * fast)
        approver = people[place // 4 % len(people)]
        rows.append(
            {
                "request_id": f"{number}-{place}",
                "gate": "refund",
                "approver": approver,
                "requester": approver if place < own else "support-agent",
                "outcome": "rejected" if place % 7 == 6 and not is_fast else "approved",
                "requested_at": decided - timedelta(minutes=10, seconds=place * place * 37 % 3001),
                "opened_at": decided - timedelta(seconds=1 if is_fast else 70),
                "decided_at": decided,
            }
        )
    return pl.DataFrame(rows)


def write_months(folder, *months, settings=""):
    (folder / "oversight.toml").write_text(f"{settings}\n[[sources]]\nlocation = 'log.csv'\n", encoding="utf-8")
    pl.concat(months).write_csv(folder / "log.csv")
