"""What a report may hold of other periods: what recomputing needs, with no text and nobody's name."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import polars as pl

from oversight_health.analytics.accounts import is_shared
from oversight_health.analytics.ask_when import stand_in_arguments
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.controls.roles import entitlements
from oversight_health.connectors.record import FREE_TEXT, PEOPLE, RECORD_TIME, SCHEMA, names_in
from oversight_health.connectors.vocabulary import SAYS_TIMEOUT

STAND_IN = "Someone else "


@dataclass(frozen=True, repr=False)
class LeastData:
    """Knows which records and people belong to one period's assessment."""

    is_own: pl.Expr
    """Decided in the period, or cited by its findings."""
    was_waiting: pl.Expr
    in_term: pl.Expr
    stand_ins: dict[str, str]
    rules: dict[str, str]

    @classmethod
    def of(cls, whole: Assessment, versions: pl.DataFrame) -> Self:
        """`versions` are the records with their earlier versions."""
        verdict, scope = whole.periods[0], whole.measures.scope
        period, zone = verdict.period, whole.policy.timezone
        cited = pl.concat([pl.Series(dtype=pl.String), *(finding.record_ids for finding in verdict.findings)])
        is_own = RECORD_TIME.dt.convert_time_zone(zone).dt.date().is_between(period.first, period.last)
        is_own |= pl.col("record_id").is_in(cited.implode())
        waiting = whole.measures.controls.pending.filter(period=verdict.label)["record_id"]
        in_term = (pl.col("valid_from") <= period.last).fill_null(True) & (
            pl.col("valid_to") >= period.first
        ).fill_null(True)
        # The advice names colleagues who could take some of a gate's requests.
        own = {*names_in(versions.filter(is_own)), *entitlements(scope).filter(in_term)["approver"]}
        said = json.dumps(whole.to_dict()["periods"], ensure_ascii=False)
        others = pl.concat([names_in(versions.sort(RECORD_TIME, "record_id")), scope.roster["approver"].sort()])
        others = others.drop_nulls().unique(maintain_order=True)
        hidden = [name for name in others if name not in own and not is_shared(name) and not _is_named(name, said)]
        stand_ins = {name: f"{STAND_IN}{number}" for number, name in enumerate(hidden, 1)}
        return cls(is_own, pl.col("record_id").is_in(waiting.implode()), in_term, stand_ins, whole.policy.ask_rules)

    def records(self, records: pl.DataFrame) -> pl.DataFrame:
        """A request that waited at the period's end keeps its own text, but not the later answer's."""
        texts: dict[str, pl.Expr] = {name: pl.when(self.is_own | self.was_waiting).then(name) for name in FREE_TEXT}
        # Earlier months are a baseline, in which a timer's refusals must still be known for what they are.
        texts["comment"] = pl.when(self.is_own).then("comment").when(SAYS_TIMEOUT).then(pl.lit("timeout"))
        texts["parameters"] = pl.coalesce(texts["parameters"], stand_in_arguments(self.rules, records))
        return records.with_columns(
            pl.col(PEOPLE).replace(self.stand_ins),
            *(text.cast(SCHEMA[name]).alias(name) for name, text in texts.items()),
        )

    def rosters(self, roster: pl.DataFrame, people: Collection[str]) -> list[pl.DataFrame]:
        """The terms of these people and of the period's own; and, should recomputing need more, all terms."""
        name = pl.col("approver")
        needed = roster.filter(name.is_in(list(people)) | (self.in_term & ~name.is_in(list(self.stand_ins))))
        choices = [needed] if needed.height == roster.height else [needed, roster]
        return [terms.with_columns(name.replace(self.stand_ins)).sort(pl.all()) for terms in choices]


def _is_named(name: str, text: str) -> bool:
    return name in text and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text) is not None
