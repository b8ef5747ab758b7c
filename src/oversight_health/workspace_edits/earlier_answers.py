"""Reading next month's export with the answers that were given for this month's."""

from collections.abc import Collection, Sequence

from oversight_health.connectors.errors import MappingError, OversightError
from oversight_health.connectors.locations import is_url
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.reading import SourceAccount
from oversight_health.connectors.source_settings import ReadSettings, Source

# These are about one file, and say nothing of the next.
_OWN = {"location", "name", "encoding"}
_LEAST_SHARED = 2 / 3


def with_earlier_answers(
    new: Source, earlier: Sequence[tuple[Source, SourceAccount]], settings: ReadSettings
) -> tuple[Source, Source | None]:
    """`new` with the answers of the latest source that has much the same fields, and that source.

    An answer that no longer fits, such as a column that has gone, is kept, so that reading asks about it.
    """
    candidates = [
        (source, account)
        for source, account in reversed(earlier)
        if account.fields and not is_url(source.location) and source.location != new.location
    ]
    if is_url(new.location) or not any(answers_of(source) for source, _ in candidates):
        return new, None
    fields, sheets = _contents(new, settings)
    for source, account in candidates:
        answered = new.model_copy(update=answers_of(source) | answers_of(new))
        # A file that stops at a question may show its fields only once that is answered.
        its_fields, its_sheets = (fields, sheets) if fields or answered == new else _contents(answered, settings)
        if not _are_alike(account.fields, its_fields):
            continue
        # Last month's choice of sheets would leave a new one out unseen.
        if set(its_sheets) != set(account.sheets):
            answered = answered.model_copy(update={"sheet": new.sheet})
        return answered, source if answered != new else None
    return new, None


def answers_of(source: Source) -> dict[str, object]:
    return source.model_dump(exclude=_OWN, exclude_defaults=True)


def _contents(source: Source, settings: ReadSettings) -> tuple[Collection[str], Collection[str]]:
    """The source's fields and sheets, as far as it can be read."""
    try:
        account = read_source(source, settings).account
    except MappingError as question:
        if question.setting == "sheet" and source.sheet:
            return _contents(source.model_copy(update={"sheet": None}), settings)
        return question.fields, ()
    except OversightError:
        return (), ()
    return account.fields, account.sheets


def _are_alike(before: Collection[str], now: Collection[str]) -> bool:
    """Fields can be moved or added, and a few dropped or renamed."""
    old, new = ({field.casefold() for field in fields} for fields in (before, now))
    return old <= new or len(old & new) >= _LEAST_SHARED * len(old | new)
