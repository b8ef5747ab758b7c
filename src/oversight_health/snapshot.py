"""What one read of the sources and the history found, before and after merging."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import TYPE_CHECKING

import polars as pl

from oversight_health.connectors.action import no_actions
from oversight_health.connectors.errors import OversightError, SourceError
from oversight_health.connectors.gathering import Attempt
from oversight_health.connectors.reading import SourceAccount, notes_on, warnings_on
from oversight_health.connectors.reconciling.erased import Erased
from oversight_health.connectors.reconciling.imports import Import
from oversight_health.connectors.reconciling.known import Known
from oversight_health.evidence.privacy.pseudonyms import Disguise

if TYPE_CHECKING:
    from oversight_health.evidence.reviews.reviewer_names import KnownNames

from dataclasses import replace

from oversight_health.analytics.actions.preparing import with_exemptions
from oversight_health.analytics.policy import Policy


@dataclass(frozen=True, repr=False)
class Gathered:
    """The history, and an attempt at each source."""

    attempts: tuple[Attempt, ...]
    history: Known | None = None

    @property
    def error(self) -> OversightError | None:
        return next((attempt.error for attempt in self.attempts if attempt.error), None)


@dataclass(frozen=True)
class Snapshot:
    """Everything one read found: merged, with one spelling for each person, and pseudonymised when asked."""

    records: pl.DataFrame
    roster: pl.DataFrame
    accounts: tuple[SourceAccount, ...]
    """One for each source that was read, then the history's."""
    earlier: pl.DataFrame
    """Records as they were before a change that nobody has reviewed."""
    imports: tuple[Import, ...]
    """What a sync would add from each source."""
    times: tuple[pl.DataFrame, ...]
    """The times of the rows that each source holds."""
    read_at: datetime
    disguise: Disguise | None = None
    aliases: Mapping[str, Sequence[str]] = field(default_factory=dict, repr=False)
    actions: pl.DataFrame = field(default_factory=no_actions)
    erased: Erased = field(default_factory=Erased)

    @cached_property
    def known_names(self) -> "KnownNames":
        from oversight_health.evidence.reviews.reviewer_names import KnownNames

        pseudonyms = self.disguise.pseudonyms if self.disguise else None
        return KnownNames.of(self.records, self.earlier, self.aliases, pseudonyms, self.erased)

    @property
    def notes(self) -> list[str]:
        return [note for account in self.accounts for note in notes_on(account)]

    @property
    def warnings(self) -> list[str]:
        return [warning for account in self.accounts for warning in warnings_on(account)]

    def require_approvals(self) -> None:
        """Refuse what is probably the wrong source. An empty table with the right headings is a quiet month."""
        if (
            self.records.is_empty()
            and self.actions.is_empty()
            and not any(account.kind == "table" for account in self.accounts)
        ):
            names = ", ".join(account.name for account in self.accounts)
            raise SourceError(
                "\n".join(self.warnings) or f"{names} holds no approval. Check that it is the right source."
            )


def with_exemptions_noted(attempts: Sequence[Attempt], policy: Policy) -> list[Attempt]:
    """Note with each call whether `ask_when` lets it through, so that the answer outlives the arguments."""
    return [
        replace(it, reading=replace(it.reading, actions=with_exemptions(it.reading.actions, policy)))
        if it.reading and it.reading.actions is not None
        else it
        for it in attempts
    ]


def with_todays_rules(actions: pl.DataFrame, policy: Policy) -> pl.DataFrame:
    """A call whose arguments are gone keeps its note, but only while its tool has a rule.

    With neither arguments nor a note, nobody can say that it needed an approval.
    """
    has_rule = pl.col("tool").is_in(list(policy.ask_rules))
    is_unjudged = (has_rule & pl.col("is_exempt").is_null() & pl.col("record_id").is_null()).fill_null(False)
    return with_exemptions(actions, policy).with_columns(
        (pl.col("is_exempt") & has_rule).fill_null(False), pl.col("approval_unknown") | is_unjudged
    )
