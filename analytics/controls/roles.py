"""Who may approve at which gate, and on which days."""

import polars as pl

from oversight_health.analytics.scope import Scope
from oversight_health.connectors.identity.names import name_key

_TERM = pl.Schema({"gate": pl.String, "approver": pl.String, "valid_from": pl.Date, "valid_to": pl.Date})


def gates_with_roles(scope: Scope) -> list[str]:
    return [name for name, gate in scope.policy.gates.items() if gate.roles]


def roles_are_known(scope: Scope) -> bool:
    """A roster that gives only teams or capacities says nothing about who may approve."""
    return scope.roster["role"].null_count() < scope.roster.height


def entitlements(scope: Scope) -> pl.DataFrame:
    """`gate`, `approver`, `valid_from` and `valid_to`: each term in which someone held a role that a gate asks for."""
    wanted = {name: set(map(name_key, gate.roles)) for name, gate in scope.policy.gates.items()}
    terms = scope.roster.drop_nulls(["approver", "role"]).select("role", "approver", "valid_from", "valid_to")
    rows = [(gate, *term) for role, *term in terms.rows() for gate, roles in wanted.items() if name_key(role) in roles]
    return pl.DataFrame(rows, schema=_TERM, orient="row")


def in_term(day: pl.Expr) -> pl.Expr:
    """A term's first and last days count, and a blank date sets no limit."""
    return (pl.col("valid_from") <= day).fill_null(True) & (day <= pl.col("valid_to")).fill_null(True)
