"""What a report may hold of other periods: what recomputing needs, with no text and nobody's name."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

import polars as pl

from oversight_health.analytics.accounts import is_shared
from oversight_health.analytics.actions.preparing import local_day
from oversight_health.analytics.ask_when import stand_in_arguments
from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.controls.roles import entitlements
from oversight_health.analytics.periods import Period, rows_in
from oversight_health.connectors.record import FREE_TEXT, PEOPLE, RECORD_TIME, SCHEMA, names_in
from oversight_health.connectors.vocabulary import SAYS_TIMEOUT
from oversight_health.evidence.privacy.name_words import NameWords
from oversight_health.evidence.reviews.review_entries import Review, Reviewer
from oversight_health.evidence.spot_checks.check_entries import KeptChecks

STAND_IN = "Someone else "

# A source's own ids, which can be a customer's address or hold a name.
_CASE_IDS = ("thread_id", "request_id", "batch_id")


@dataclass(frozen=True, repr=False)
class LeastData:
    """Knows which records and people belong to one period's assessment."""

    is_own: pl.Expr
    """Decided in the period, or cited by its findings."""
    was_waiting: pl.Expr
    in_term: pl.Expr
    stand_ins: dict[str, str]
    rules: dict[str, str]
    other_ids: dict[str, pl.Series]
    """By column, the ids that only other periods have."""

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
        was_waiting = pl.col("record_id").is_in(waiting.implode())
        other_ids = _other_ids(whole, versions, is_own | was_waiting)
        return cls(is_own, was_waiting, in_term, stand_ins, whole.policy.ask_rules, other_ids)

    def records(self, records: pl.DataFrame) -> pl.DataFrame:
        """A request that waited at the period's end keeps its own text, but not the later answer's."""
        texts: dict[str, pl.Expr] = {name: pl.when(self.is_own | self.was_waiting).then(name) for name in FREE_TEXT}
        # Earlier months are a baseline, in which a timer's refusals must still be known for what they are.
        texts["comment"] = pl.when(self.is_own).then("comment").when(SAYS_TIMEOUT).then(pl.lit("timeout"))
        texts["parameters"] = pl.coalesce(texts["parameters"], stand_in_arguments(self.rules, records))
        return self.numbered(records).with_columns(
            pl.col(PEOPLE).replace(self.stand_ins),
            *(text.cast(SCHEMA[name]).alias(name) for name, text in texts.items()),
        )

    def numbered(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Records or actions with a number for each id of another period. Equal ids stay equal, and in order."""
        numbers = pl.int_range(pl.len()).cast(pl.String).str.zfill(8)
        return rows.with_columns(
            pl.col(name).replace(ids, ids.to_frame().select("other-" + numbers).to_series())
            for name, ids in self.other_ids.items()
            if name in rows.columns and len(ids)
        )

    def reviews(self, reviews: tuple[Review, ...], period: Period) -> tuple[Review, ...]:
        """Blank the names of people outside the period in the notes of earlier reviews that still apply."""
        if not any(it.note and not period.contains(it.period) for it in reviews):
            return reviews
        names = NameWords.of(self.stand_ins, ())
        return tuple(
            it if period.contains(it.period) else it.model_copy(update={"note": names.blanked(it.note)})
            for it in reviews
        )

    def rosters(self, roster: pl.DataFrame, people: Collection[str]) -> list[pl.DataFrame]:
        """The terms of these people and of the period's own; and, should recomputing need more, all terms."""
        name = pl.col("approver")
        needed = roster.filter(name.is_in(list(people)) | (self.in_term & ~name.is_in(list(self.stand_ins))))
        choices = [needed] if needed.height == roster.height else [needed, roster]
        return [terms.with_columns(name.replace(self.stand_ins)).sort(pl.all()) for terms in choices]


def _other_ids(whole: Assessment, versions: pl.DataFrame, is_own: pl.Expr) -> dict[str, pl.Series]:
    verdict, actions = whole.periods[0], whole.measures.scope.read_actions
    cited = [it for finding in verdict.findings for it in finding.action_ids]
    acted = local_day(whole.policy.timezone).is_between(verdict.period.first, verdict.period.last)
    rows = pl.concat(
        [
            versions.select(*_CASE_IDS, own=is_own),
            actions.select("thread_id", own=acted | pl.col("action_id").is_in(cited)),
        ],
        how="diagonal",
    )
    return {
        name: rows.group_by(name).agg(pl.any("own")).filter(~pl.col("own"))[name].drop_nulls().sort()
        for name in _CASE_IDS
    }


def _is_named(name: str, text: str) -> bool:
    return name in text and re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", text) is not None


def checks_to_hand_on(kept: KeptChecks, whole: Assessment, stand_ins: Mapping[str, str]) -> KeptChecks:
    """The second reviews that recomputing needs, without the notes or reviewers' names of other periods."""
    period, measures = whole.periods[0].period, whole.measures.spot_checks
    draws = [draw for draw in kept.draws if draw.period.first <= period.last]
    if not draws:
        return KeptChecks()
    drawn = {item.record_id for draw in draws for item in draw.items}
    own = rows_in(measures.approvals, period)
    named = set(measures.reviewers.join(own, on="draw", how="semi")["reviewer"])
    opinions = [
        by.model_copy(update={"items": items})
        for by in kept.opinions
        if (items := tuple(item for item in by.items if item.record_id in drawn))
    ]
    others = dict.fromkeys(by.reviewer.name for by in opinions if by.reviewer.name not in named)
    hidden = {name: f"Another reviewer {number}" for number, name in enumerate(others, 1)}

    def enclosed(reviewer: Reviewer) -> Reviewer:
        people = tuple(stand_ins.get(name, name) for name in (*reviewer.known_as, *reviewer.resembles))
        return Reviewer(name=hidden.get(reviewer.name, reviewer.name), verified=reviewer.verified, resembles=people)

    noted = set(own["record_id"])
    return (
        KeptChecks()
        .adding(*draws, *opinions)
        .rewritten(enclosed, note=lambda it: it.note if it.record_id in noted else "")
    )
