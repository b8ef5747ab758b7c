"""A simulated desk whose log runs up to a given moment, with something wrong in the last few weeks only."""

from datetime import UTC, datetime, timedelta

import polars as pl

NOW = "2026-07-22T15:00:00Z"
_COLUMNS = "request_id gate approver requester outcome requested_at opened_at decided_at executed planted shown"


def row(name, at, approver="Ana", outcome="approved", gate="refund", seconds=40, **others):
    """A request that was answered at `at`, or with the outcome `pending`, asked then."""
    at = datetime.fromisoformat(at) if isinstance(at, str) else at
    times = {"requested_at": at - timedelta(minutes=10), "opened_at": at - timedelta(seconds=seconds), "decided_at": at}
    if outcome == "pending":
        times, approver = {"requested_at": at}, None
    fields = {"request_id": name, "gate": gate, "approver": approver, "requester": "agent", "outcome": outcome}
    fields["shown"] = f"Go ahead with {gate}?" + " The order was checked." * 12
    ran = {"approved": "true", "rejected": "false"}.get(outcome)
    stamped = {key: f"{time:%Y-%m-%dT%H:%M:%SZ}" for key, time in times.items()}
    return dict.fromkeys(_COLUMNS.split()) | fields | {"executed": ran} | stamped | others


def careful_days(first, last, approver, each=4, gate="refund", seconds=40, refuses=True):
    """So many decisions on each weekday, with one in six refused."""
    days = pl.date_range(datetime.fromisoformat(first), datetime.fromisoformat(last), eager=True)
    starts = (datetime(day.year, day.month, day.day, 8, 0, 7, tzinfo=UTC) for day in days if day.weekday() < 5)
    times = [start + timedelta(seconds=311 * n + 17 * each) for start in starts for n in range(each)]
    return [
        row(
            f"{approver}-{gate}-{at}",
            at,
            approver,
            "approved" if n % 6 or not refuses else "rejected",
            gate,
            seconds * (1 + n % 5 / 4),
        )
        for n, at in enumerate(times)
    ]


def desk():
    """June was sound. In July a refusal ran, Ben has been over capacity since the 1st, and two requests wait."""
    return [
        *careful_days("2026-04-01", "2026-07-22", "Ana"),
        *careful_days("2026-04-01", "2026-06-30", "Ben"),
        *careful_days("2026-07-01", "2026-07-22", "Ben", each=50),
        *careful_days("2026-04-01", "2026-07-22", "Cai", gate="deploy"),
        *careful_days("2026-04-01", "2026-07-22", "Dev", gate="deploy"),
        row("answered-since", "2026-07-02T14:00:03", gate="deploy", requested_at="2026-06-29T14:00:00Z"),
        row("ran-anyway", "2026-07-15T14:00:03", outcome="rejected", executed="true"),
        row("waits-1", "2026-07-19T11:00:00", outcome="pending"),
        row("waits-2", "2026-07-22T13:00:00", outcome="pending"),
    ]


def write_log(file, rows):
    pl.DataFrame(rows, schema=dict.fromkeys(_COLUMNS.split(), pl.String)).write_csv(file)
    return file
