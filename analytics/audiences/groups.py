"""Which figures are about enough people to be shown, so that no sum or difference of them is about fewer.

The smallest thing counted is a gate in a month that has ended. Whatever is shown is made of whole groups, and so is
whatever is left when one thing shown is taken from another.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property

import polars as pl

from oversight_health.analytics.controls.roles import in_term
from oversight_health.analytics.intervals import share
from oversight_health.analytics.periods import Period
from oversight_health.analytics.scope import Scope
from oversight_health.analytics.workload.workload_measures import after_hours
from oversight_health.connectors.record import ANSWERED

SMALL_GATES = "(withheld gates together)"
SMALL_TEAMS = "(everyone else together)"

# Past this share of the decisions, a group's figures are those of its busiest member.
MOST_BY_ONE = 0.9

ANONYMOUS_SCHEMA = pl.Schema(
    dict.fromkeys(["month", "gate", "outcome"], pl.String())
    | dict.fromkeys(["wait_seconds", "review_seconds"], pl.Float64())
    | dict.fromkeys(["refusable", "timed", "too_fast"], pl.Boolean())
)

_MONTH = pl.col("day").dt.month_start().alias("month")

_Made = Counter[tuple[str, str | None]]
"""Decisions by gate and approver."""


@dataclass(frozen=True)
class Groups:
    scope: Scope
    minimum: int

    def shows(self, period: Period, gate: str | None) -> bool:
        """Whether a gate's figures can be shown for a period; with None, the whole queue's."""
        if period.first.day != 1 or period.last != Period.month(period.last).last:
            return False
        months = (month for month in self._withheld if period.first <= month <= period.last)
        return not any(gate in self._withheld[month] for month in months)

    def of_plants(self, records: pl.DataFrame) -> "Groups":
        """The same for answers to planted requests, which are other people's than the gate's decisions."""
        answered = records.filter("planted", ~pl.col("automatic"), pl.col("outcome").is_in(ANSWERED))
        return Groups(replace(self.scope, records=answered.with_columns(decision=True)), self.minimum)

    def why_not(self, period: Period) -> str:
        if period.first.day != 1 or period.last != Period.month(period.last).last or period.last >= self.scope.today:
            return "Figures are given only for whole months that have ended, so that none points to a person."
        return f"Figures are withheld where they could reveal those of fewer than {self.minimum} people."

    @cached_property
    def _withheld(self) -> dict[date, set[str | None]]:
        """The gates of each month with decisions, and None where the whole queue is withheld too."""
        withheld: dict[date, set[str | None]] = {}
        for month, gates in _made(self.scope.decisions.with_columns(_MONTH), "gate").items():
            if Period.month(month).last >= self.scope.today:
                # Today's figures less yesterday's would be those of whoever was on duty.
                withheld[month] = {None, *gates}
            elif (pooled := _pooled(gates, self._is_group)) is None:
                withheld[month] = {None, *(gate for gate, made in gates.items() if not self._is_group(made))}
            else:
                withheld[month] = {*pooled}
        return withheld

    def _is_group(self, made: _Made) -> bool:
        """Records that name nobody point to nobody."""
        people = Counter[str]()
        for (_, name), decisions in made.items():
            if name is not None:
                people[name] += decisions
        return not people or (len(people) >= self.minimum and max(people.values()) <= MOST_BY_ONE * made.total())

    @cached_property
    def _decisions(self) -> pl.DataFrame:
        """Those that may be counted, with their `month`, and with the withheld gates as one."""
        cells = [(month, gate) for month, gates in self._withheld.items() for gate in gates]
        withheld = pl.DataFrame(cells, schema={"month": pl.Date, "gate": pl.String}, orient="row")
        closed = withheld.filter(pl.col("gate").is_null())["month"].implode()
        return (
            self.scope.decisions.with_columns(_MONTH)
            .join(withheld.with_columns(small=True), on=["month", "gate"], how="left")
            .filter(pl.col("small").is_null() | ~pl.col("month").is_in(closed))
            .with_columns(gate=pl.when("small").then(pl.lit(SMALL_GATES)).otherwise("gate"))
        )

    @property
    def anonymous_decisions(self) -> pl.DataFrame:
        """A row for each decision that may be counted, with no name, id, text or day, and in an order that tells
        nothing. Answers are as the tells count them: a batch is timed once."""
        rows = self._decisions.select(
            pl.col("month").dt.strftime("%Y-%m"),
            "gate",
            pl.col("outcome").cast(pl.String),
            "refusable",
            pl.col("wait_seconds").round(6),
            pl.when("leads_answer").then("review_seconds").round(6),
            "timed",
            too_fast="fast",
        )
        return rows.select(ANONYMOUS_SCHEMA.names()).sort(pl.all())

    @property
    def teams(self) -> pl.DataFrame:
        """A row per month (as `period`) and `team`: `people`, `decisions`, `per_day` for each person at work,
        `approval_rate`, `fast_share`, `median_review_seconds` and `after_hours_share`."""
        open_months = [month for month, gates in self._withheld.items() if None not in gates]
        rows = with_team(self._decisions.filter(pl.col("month").is_in(open_months)), self.scope.roster)
        rows = rows.with_columns(pl.col("team").fill_null(SMALL_TEAMS))

        def is_group_at_each_gate(made: _Made) -> bool:
            # Otherwise a gate's figures less a team's would be those of the few outsiders who decide there.
            gates = defaultdict[str, _Made](Counter)
            for key, decisions in made.items():
                gates[key[0]][key] = decisions
            return all(map(self._is_group, gates.values()))

        alone = [
            (month, team)
            for month, teams in _made(rows, "team").items()
            for team in teams.keys() - (_pooled(teams, is_group_at_each_gate, SMALL_TEAMS) or ())
        ]
        shown = pl.DataFrame(alone, schema={"month": pl.Date, "team": pl.String}, orient="row")
        name = pl.col("approver")
        return (
            rows.join(shown.with_columns(alone=True), on=["month", "team"], how="left")
            .group_by(
                period=pl.col("month").dt.strftime("%Y-%m"),
                team=pl.when("alone").then("team").otherwise(pl.lit(SMALL_TEAMS)),
            )
            .agg(
                people=name.drop_nulls().n_unique(),
                decisions=pl.len(),
                per_day=share(name.count(), pl.struct(name, "day").filter(name.is_not_null()).n_unique()),
                approval_rate=share((pl.col("rated") & ~pl.col("pushback")).sum(), pl.sum("rated")),
                fast_share=share(pl.sum("fast"), pl.sum("timed")),
                median_review_seconds=pl.col("review_seconds").filter("leads_answer").median(),
                after_hours_share=after_hours(self.scope.policy).mean(),
            )
            .with_columns(pl.col(pl.Float64).round(6))
            .sort("period", pl.col("team") == SMALL_TEAMS, "team")
        )


def with_team(records: pl.DataFrame, roster: pl.DataFrame) -> pl.DataFrame:
    """Add the `team` that each record's approver was in that day. Of two at once, it is the one joined later."""
    teams = (
        records.select("approver", "day")
        .unique()
        .join(roster.drop_nulls("team"), on="approver")
        .filter(in_term(pl.col("day")))
        .sort("valid_from", "team")
        .group_by("approver", "day")
        .agg(pl.last("team"))
    )
    return records.join(teams, on=["approver", "day"], how="left", maintain_order="left")


def _made(rows: pl.DataFrame, part: str) -> dict[date, dict[str, _Made]]:
    made = defaultdict[date, dict[str, _Made]](lambda: defaultdict(Counter))
    counts = rows.group_by("month", pl.col(part).alias("part"), "gate", "approver").len()
    for month, name, gate, approver, decisions in counts.rows():
        made[month][name][gate, approver] = decisions
    return made


def _pooled(parts: Mapping[str, _Made], is_group: Callable[[_Made], bool], *always: str) -> set[str] | None:
    """The parts to count only together: the small ones, and as many others as make them a group, since the whole less
    the rest gives their figures. None when the whole is no group either."""
    pooled = {name for name, made in parts.items() if name in always or not is_group(made)}
    together = sum((parts[name] for name in pooled), Counter[tuple[str, str | None]]())
    # A part that names nobody adds no people, so it is the last to be given up.
    others = sorted(parts.keys() - pooled, key=lambda it: (not any(key[1] for key in parts[it]), parts[it].total(), it))
    while not is_group(together):
        if not others:
            return None
        pooled.add(others[0])
        together += parts[others.pop(0)]
    return pooled
