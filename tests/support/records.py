"""Records and scopes built from a few literal fields."""

from datetime import UTC, datetime, timedelta

import polars as pl

from oversight_health.analytics.ask_when import with_let_through
from oversight_health.analytics.periods import Period, periods_between
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.scope import Scope, prepare
from oversight_health.connectors.record import SCHEMA, complete
from oversight_health.connectors.roster import ROSTER_SCHEMA

LATER = datetime(2026, 12, 1, tzinfo=UTC)


def at(text, seconds=0):
    """A UTC time from ISO text, plus some seconds."""
    return datetime.fromisoformat(text).replace(tzinfo=UTC) + timedelta(seconds=seconds)


def records_of(rows):
    """Records from dictionaries. Unless a row says otherwise, it is an approval at the gate `refund`."""
    filled = [
        {"record_id": f"r{number:06d}", "source": "log", "gate": "refund", "outcome": "approved"} | row
        for number, row in enumerate(rows)
    ]
    return complete(pl.DataFrame(filled, schema=SCHEMA))


def roster_of(rows):
    return pl.DataFrame(list(rows), schema=ROSTER_SCHEMA)


def scope_of(records, *labels, policy=None, roster=(), as_of=LATER):
    """A scope over every month of the records, and the periods named."""
    policy = Policy.model_validate(policy or {})
    prepared = prepare(with_let_through(records, policy.ask_rules), policy.timezone, as_of)
    months = periods_between(prepared["day"].min(), prepared["day"].max(), "month") if prepared.height else []
    periods = dict.fromkeys([*months, *map(Period.parse, labels)])
    return Scope(prepared, roster_of(roster), policy, tuple(periods), tuple(months), as_of)
