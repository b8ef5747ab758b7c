"""Accounts whose names show that they are not one person."""

import re
from collections.abc import Callable

import polars as pl

_ROLE = (
    "(admin|administrator|administration|approver|approval|reviewer|operator|supervisor|manager|management|director"
    "|staff|employee|moderator|root|guest|support|helpdesk|finance|accounting|payable|payroll|compliance|security|legal"
    "|hr|ops|operations|devops|sre|oncall|duty|deleted|deactivated|removed|former|unknown|anonymous)s?"
)
# Alone, one of these is as likely to be what a tool calls its only user.
_PART_OF_A_ROLE = (
    f"({_ROLE}|(user|account|member|owner|lead|team|officer|budget|pre|on|call|line|senior|it|customer)s?)"
)
_GROUP = "(team|desk|shift|group|queue|department|dept|inbox|mailbox)s?"
_SHARED = re.compile(f"{_ROLE}|{_PART_OF_A_ROLE}( {_PART_OF_A_ROLE})+|(.* )?{_GROUP}|shared( .*)?")

_SERVICE = re.compile(
    r"auto ?(reject|den[yi]|declin|expir|clos|cancel)|service ?account|no ?reply|^(svc|srv) | svc$"
    r"|\b(timeouts?|timer|scheduler|cron|expiry|watchdog|reaper|sweeper|daemon|workflow)\b"
)


def is_service(name: str) -> bool:
    return bool(_SERVICE.search(" ".join(_words(name)))) or name.endswith(".gserviceaccount.com")


def is_shared(name: str) -> bool:
    """A role, a group, a service, or a stand-in such as "Deleted User". With a number, as in "Reviewer 2", a role is
    taken for one person."""
    return bool(_SHARED.fullmatch(" ".join(_words(name)))) or is_service(name)


def accounts_where(records: pl.DataFrame, test: Callable[[str], bool]) -> pl.Expr:
    """True on the rows whose approver passes the test."""
    names = [name for name in records["approver"].drop_nulls().unique() if test(name)]
    return pl.col("approver").is_in(names).fill_null(False)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.partition("@")[0].casefold())
