"""Who could take some of a gate's requests."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from oversight_health.analytics.controls.roles import gates_with_roles, roles_are_known
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.scope import Scope, gate_in_words
from oversight_health.analytics.wording import listed
from oversight_health.analytics.workload.capacity import CAPACITY, DECISIONS, FULL, MOST_A_DAY, gate_limit

_FEWEST_TIMED = 10
_MOST_NAMED = 3


@dataclass(frozen=True)
class Sharing:
    scope: Scope
    candidates: pl.DataFrame
    """A row per `period`, `gate` and `approver` who could take more, most `room` (decisions a day) first."""

    @cached_property
    def _by_gate(self) -> dict[tuple[str, str], list[tuple[str, int]]]:
        # One more than are named, since one of them may be the person who needs the help.
        first = self.candidates.group_by("period", "gate").agg(pl.col("approver", "room").head(_MOST_NAMED + 1))
        return {(period, gate): list(zip(names, room, strict=True)) for period, gate, names, room in first.rows()}

    def with_room(self, period: str, gate: str, besides: str | None) -> list[tuple[str, int]]:
        return [person for person in self._by_gate.get((period, gate), []) if person[0] != besides][:_MOST_NAMED]

    def advice(self, period: str, gate: str, besides: str | None) -> str:
        found = self.with_room(period, gate, besides)
        roles = " or ".join(self.scope.policy.gate(gate).roles)
        by_role = bool(roles) and roles_are_known(self.scope)
        gate = gate_in_words(gate)
        if not found:
            if by_role:
                return f"Nobody else with the {roles} role has room at {gate}, so give the role to another person."
            return f"The records show nobody else at {gate} who can take more, so train another approver for it."
        names = listed([f"{name} (room for about {room:,} more a day)" for name, room in found])
        holds, decides = ("holds", "decides") if len(found) == 1 else ("hold", "decide")
        why = f"{holds} the {roles} role" if by_role else f"already {decides} there"
        return f"Pass some of the requests at {gate} to {names}, who {why}."


def find_sharing(
    scope: Scope, policy: Policy, rota: pl.DataFrame, loads: pl.DataFrame, shares: pl.DataFrame
) -> Sharing:
    person = ["period", "approver"]
    by_role = pl.col("gate").is_in(gates_with_roles(scope) if roles_are_known(scope) else [])
    # Work moved to someone who already decides in haste is not reviewed any better.
    hasty = (
        shares.group_by(person)
        .agg(pl.sum("timed", "fast"))
        .filter(pl.col("timed") >= _FEWEST_TIMED, pl.col("fast") > pl.col("timed") * policy.thresholds.fast_share)
    )
    per_day = (DECISIONS / pl.col("working_days")).alias("per_day")
    overall = loads.filter(pl.col("gate").is_null()).select(*person, per_day)
    at_gate = loads.select(*person, "gate", per_day.alias("per_day_at_gate"))
    room_at_gate = gate_limit(policy) - pl.col("per_day_at_gate").fill_null(0)
    candidates = (
        rota.filter(pl.col("holds_role") | (~by_role & ~pl.col("left")))
        .join(pl.concat([hasty.select(person), loads.filter("overloaded").select(person)]), on=person, how="anti")
        .join(overall, on=person, how="left")
        .join(at_gate, on=[*person, "gate"], how="left")
        .with_columns(pl.col("per_day").fill_null(0))
        .with_columns(
            room=pl.min_horizontal(CAPACITY - pl.col("per_day"), room_at_gate).clip(0, MOST_A_DAY).cast(pl.Int64)
        )
        .filter(pl.col("per_day") <= CAPACITY * FULL, pl.col("room") > 0)
        .sort("room", "approver", "period", "gate", descending=[True, False, False, False])
        .select("period", "gate", "approver", "room")
    )
    return Sharing(scope, candidates)
