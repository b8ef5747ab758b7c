"""Recognising an event log: the field that names each event, and the id that pairs them."""

import polars as pl

from oversight_health.connectors.accounting import how_to_set, quoted
from oversight_health.connectors.errors import MappingError
from oversight_health.connectors.logs.cells.meanings import translated
from oversight_health.connectors.logs.headings import roles_of
from oversight_health.connectors.logs.roles.event_names import CLOSING, Meaning, meanings_of, mentions_approval
from oversight_health.connectors.logs.roles.layout import Layout, is_text
from oversight_health.connectors.logs.table import Table, places_of
from oversight_health.connectors.reading import UNRELATED
from oversight_health.connectors.record import ANSWERED
from oversight_health.connectors.vocabulary import word_key

# A field with more distinct values than this holds messages, of which only those that mention approvals matter.
_MOST_NAMES = 2000


def find_events(layout: Layout) -> tuple[str, dict[str, Meaning]] | None:
    """The field that names each event, with what its names mean, if the table is an event log."""
    if layout.is_off("event"):
        return None
    source, vocabulary = layout.source, layout.vocabulary
    fields = layout.taken.get("event") or layout.candidates("event")
    if source.events and not layout.has("event"):
        listed = {word_key(name) for names in source.events.values() for name in names}
        holding = [field for field in layout.fields if listed & set(map(word_key, layout.sample(field).unique()))]
        fields = [*holding, *fields]
    # A status, or an audit table's action, is an event's name when a request has a row for each step.
    stepwise = [*layout.taken.get("outcome", ()), *(field for field in layout.fields if "gate" in roles_of(field))]
    for field in [*fields, *stepwise]:
        names = layout.table.column(field).drop_nulls().unique() if field in fields else layout.sample(field).unique()
        if names.len() > _MOST_NAMES:
            names = names.filter(names.str.contains("(?i)approv|review")).sort().head(100 * _MOST_NAMES)
        meanings = meanings_of(names, source.events, vocabulary)
        if not any(meaning.is_sure for meaning in meanings.values()):
            if field in fields and _holds_only_runs(layout, meanings):
                return field, meanings
            continue
        if field in fields and (layout.has("event") or source.events or _names_events(layout, field, meanings)):
            return field, meanings
        if field not in fields and _is_stepwise(layout, field, meanings):
            return field, meanings_of(layout.table.column(field).drop_nulls().unique(), source.events, vocabulary)
    return None


def _holds_only_runs(layout: Layout, meanings: dict[str, Meaning]) -> bool:
    """Whether it is a log of what ran, whose requests are in another file."""
    has_id = layout.has("request_id") or bool(layout.candidates("request_id", is_text))
    return has_id and not layout.has("outcome") and any(meaning.kind == "executed" for meaning in meanings.values())


def _kinds(table: Table, field: str, meanings: dict[str, Meaning]) -> pl.Series:
    return translated(table.column(field), lambda name: meanings[name].kind if name in meanings else None, pl.String)


def _names_events(layout: Layout, field: str, meanings: dict[str, Meaning]) -> bool:
    """Whether a field names the steps of a request. A `type` of "approval_request" beside "approved" does not."""
    kinds = {meaning.kind for meaning in meanings.values() if meaning.is_sure}
    if not layout.has("outcome"):
        return bool(kinds - {"decided"})
    on_requests = layout.outcomes().filter(_kinds(layout.table, field, meanings) == "requested")
    if on_requests.len():
        return on_requests.is_in(ANSWERED).sum() * 10 <= on_requests.len()
    return any(mentions_approval(name) and meaning.kind not in (None, "decided") for name, meaning in meanings.items())


def _is_stepwise(layout: Layout, field: str, meanings: dict[str, Meaning]) -> bool:
    """Whether a status or an action names events, because each request has a row for asking and one for answering."""
    kinds = {meaning.kind for meaning in meanings.values() if meaning.is_sure}
    if (
        "requested" not in kinds
        or kinds.isdisjoint(CLOSING)
        or (layout.has("requested_at") and layout.has("decided_at"))
    ):
        return False
    return _pairing_key(layout, _kinds(layout.table, field, meanings), least=0.5) is not None


def _key_candidates(layout: Layout) -> list[str]:
    if "request_id" in layout.taken:
        return list(layout.taken["request_id"])
    roles = ("request_id", "row_id", "record_id", "pause_id", "thread_id")
    return [field for role in roles for field in layout.candidates(role, is_text)]


def _pairing_key(layout: Layout, kinds: pl.Series, least: float = 0) -> str | None:
    """The first id that more than the `least` share of the answers have in common with a request."""
    for field in _key_candidates(layout):
        keys = layout.table.column(field)
        answers = keys.filter(kinds.is_in(list(CLOSING)))
        if answers.is_in(keys.filter(kinds == "requested").implode()).sum() > least * answers.len():
            return field
    return None


def event_layout(whole: Layout, field: str, meanings: dict[str, Meaning]) -> Layout:
    """A fresh layout of only the approval events, so that no field of the other lines is taken for a role."""
    table = whole.table
    wanted = table.column(field).is_in(list(meanings)).fill_null(False)
    layout = Layout(table.only(wanted), whole.source)
    layout.skips.add(UNRELATED, places_of(table.places.filter(~wanted)), int((~wanted).sum()))
    layout.taken["event"], layout.meanings = (field,), meanings
    if "request_id" not in layout.taken:
        _take_pairing_key(layout, _kinds(layout.table, field, meanings))
    return layout


def _take_pairing_key(layout: Layout, kinds: pl.Series) -> None:
    if key := _pairing_key(layout, kinds):
        layout.taken["request_id"] = (key,)
        return
    filled = [
        field for field in _key_candidates(layout) if layout.sample(field).len() and "thread_id" not in roles_of(field)
    ]
    has_both = (kinds == "requested").any() and kinds.is_in(list(CLOSING)).any()
    if has_both and not (filled and "request_id" in roles_of(filled[0])):
        raise MappingError(
            f"{layout.table.name} holds approval events, but no field was found that links a request to its answer. "
            f"To name it, {how_to_set('request_id')}. Its fields are {quoted(layout.fields)}.",
            "columns.request_id",
            layout.fields,
        )
    if filled:
        layout.taken["request_id"] = (filled[0],)
