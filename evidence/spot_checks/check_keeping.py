"""Draws and verdicts in the history, and as one view of the records may see them."""

from pathlib import Path

from oversight_health.connectors.history.presence import history_exists
from oversight_health.connectors.identity.names import name_key
from oversight_health.evidence.privacy.pseudonyms import Pseudonyms
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.evidence.reviews.reviewer_names import KnownNames
from oversight_health.evidence.spot_checks.check_entries import Draw, KeptChecks, Opinions

# The sample data has no history, so its finished checks lie beside its settings.
SAMPLE_FILE = "second-reviews.json"


def sample_checks(settings_file: Path) -> KeptChecks:
    return KeptChecks.model_validate_json(settings_file.with_name(SAMPLE_FILE).read_bytes())


def load_checks(history: str) -> KeptChecks:
    if not history_exists(history):
        return KeptChecks()
    from oversight_health.connectors.history.journal import entries_of
    from oversight_health.connectors.history.store import reading_history

    with reading_history(history) as connection:
        if not connection:
            return KeptChecks()
        return KeptChecks().adding(*entries_of(connection, Draw), *entries_of(connection, Opinions))


def keep_check(history: str, entry: Draw | Opinions) -> None:
    """Append an entry, creating the history if there is none."""
    from oversight_health.connectors.history.journal import append_entry
    from oversight_health.connectors.history.store import writing_history

    with writing_history(history) as connection:
        append_entry(connection, entry)


def in_view(kept: KeptChecks, names: KnownNames, pseudonyms: Pseudonyms | None) -> KeptChecks:
    """With one spelling for each reviewer, and who they may be in the records. Pseudonyms drop the notes."""
    first_typed = {name_key(by.reviewer.name): by.reviewer.name for by in reversed(kept.opinions)}

    def seen(reviewer: Reviewer) -> Reviewer:
        name = first_typed[name_key(reviewer.name)]
        return names.recognise(reviewer).model_copy(update={"name": pseudonyms.person(name) if pseudonyms else name})

    return kept.rewritten(seen, pseudonyms.identifier, lambda _: "") if pseudonyms else kept.rewritten(seen)
