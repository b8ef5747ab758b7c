"""One person's month with no chance in it, so that a test can state its counts."""

from oversight_health.analytics.people.approver_verdicts import judge_people
from oversight_health.analytics.people.people_measures import measure_people
from tests.support.records import at, records_of, scope_of

MONTHS = ("2026-01", "2026-02", "2026-03")


def worked(name, month="2026-03", *, seconds=60, refuses=5, days=range(1, 21), sitting=6, opened=False, **fields):
    """One sitting a day on 120-word requests that had queued for hours.

    `seconds` is the time on each, or a function of the decision's number. `refuses` is one in how many are rejected,
    or a function of the number.
    """
    rows = []
    for day in days:
        start, elapsed = f"{month}-{day:02d}T09:00", 0
        for _ in range(sitting):
            number = len(rows)
            spent = seconds(number) if callable(seconds) else seconds
            refused = refuses(number) if callable(refuses) else refuses and number % refuses == 0
            elapsed += spent
            row = {
                "approver": name,
                "outcome": "rejected" if refused else "approved",
                "requested_at": at(start, -7200),
                "opened_at": at(start, elapsed - spent) if opened else None,
                "decided_at": at(start, elapsed),
                "shown_words": 120,
            }
            rows.append(row | fields)
    return rows


def stamped(name, month="2026-03", **options):
    return worked(name, month, **{"seconds": 3, "refuses": None} | options)


def colleagues(*months, **options):
    """Two careful people who refuse one request in five."""
    return [row for month in months or ["2026-03"] for name in ("ben", "cy") for row in worked(name, month, **options)]


def measured(rows, *labels, **options):
    return measure_people(scope_of(records_of(rows), *labels, **options))


def judged(rows, *labels, **options):
    scope = scope_of(records_of(rows), *labels, **options)
    return judge_people(measure_people(scope), scope, scope.policy)


def verdict_on(name, rows, period="2026-03", **options):
    (verdict,) = (each for each in judged(rows, period, **options).approvers[period] if each.approver == name)
    return verdict
