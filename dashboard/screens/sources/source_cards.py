"""One source: what was understood, what was skipped and why, and what can be done with it."""

from collections.abc import Iterator

import streamlit as st

from oversight_health.analytics.wording import counted, listed
from oversight_health.connectors.gathering import Attempt
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.reading import DUPLICATE, HARMLESS, SourceAccount, SourceKind
from oversight_health.connectors.source_settings import Source
from oversight_health.dashboard.components.markup import (
    Html,
    aside,
    facts,
    folded,
    notice,
    pill,
    saying_errors,
    table,
    tag,
    write,
)
from oversight_health.dashboard.screens.sources.choices import asked_on_the_page, question
from oversight_health.dashboard.screens.sources.mapping_form import (
    column_in_doubt,
    column_words,
    mapping_form,
    spare_fields,
    unmatched_columns,
)
from oversight_health.dashboard.state.visit import Visit
from oversight_health.workspace_edits.drafts import answers_of
from oversight_health.workspace_edits.saving import remove_source

_KINDS: dict[SourceKind, str] = {
    "checkpoints": "LangGraph checkpoints",
    "server": "LangGraph Server",
    "table": "A table of approvals",
    "events": "A log of events",
    "telemetry": "Telemetry",
    "recorder": "The recorder's log",
    "history": "The history",
    "mixed": "Several kinds of log",
}
_MOST_ANSWERS = 10


def source_card(visit: Visit, attempt: Attempt, account: SourceAccount | None) -> tuple[Source | None, bool]:
    """Gives the source as its drop-downs now stand, or None once removed, and whether to read the sources now.

    `account` is the source's after merging. There is none while any source cannot be read.
    """
    source, workspace = attempt.source, visit.workspace
    if account is None and attempt.reading and not workspace.settings.pseudonymise:
        account = attempt.reading.account
    is_new = all(source.location != other.location for other in visit.served.dataset.workspace.settings.sources)
    key = digest(source.model_dump_json(), str(visit.resets))[:16]
    with st.container(border=True, key=f"source-{key}"):
        if attempt.error:
            state = pill("watch", "Needs a choice") if attempt.can_be_mapped else pill("alert", "Cannot be read")
            write(
                tag("div.row", tag("h3", source_name(source)), state),
                question(attempt.error) if attempt.can_be_mapped else notice("alert", str(attempt.error)),
            )
        else:
            write(_account(source, account) if account else aside("Another source was read."))
        if workspace.is_sample or (visit.is_shared and not is_new):
            return source, False
        # An answer can be what stops the read, so it must stay open to correction.
        has_form = attempt.reading or attempt.can_be_mapped or answers_of(source)
        chosen, read_now = mapping_form(attempt, account, key) if has_form else (source, False)
        if chosen != source:
            write(aside("The counts above are from before this change. Press “Read it this way” to see its effect."))
        with st.container(horizontal=True):
            removed = is_new and st.button("Remove", f"remove-{key}")
            if not (is_new or visit.draft or visit.served.launch.locations):
                _offer_removal(visit, source, key)
    return (None, True) if removed else (chosen, read_now)


def _offer_removal(visit: Visit, source: Source, key: str) -> None:
    with st.popover("Remove", key=f"removal-{key}"), saying_errors():
        write(aside("It is no longer read, and your choices for it go. The file itself and the history are kept."))
        if st.button("Remove from settings", f"unsave-{key}"):
            remove_source(visit.workspace, source)
            visit.use_saved(visit.workspace)
            visit.news.append(("clear", f"{source_name(source)} was removed from the settings."))
            st.rerun()


def history_card(account: SourceAccount) -> None:
    with st.container(border=True):
        write(
            _account(Source(location=""), account),
            aside("A duplicate is a record that a source above still holds. It counts once.")
            if DUPLICATE in account.skipped
            else None,
        )


def _in_the_pages_words(warning: str) -> str:
    if column := column_in_doubt(warning):
        return asked_on_the_page(warning.replace(f"taken for {column}.", f"taken for “{column_words(column)}”."))
    return asked_on_the_page(warning) if "sheet = " in warning else warning


def _account(source: Source, account: SourceAccount) -> Iterator[Html | None]:
    unmatched = unmatched_columns(source, account)
    doubts = (account.rows_lost, account.unknown_answers, account.suspected_static_gates, account.warnings, unmatched)
    state = pill("clear", "Read") if account.rows_read and not any(doubts) else pill("watch", "Check it")
    yield tag("div.row", tag("h3", account.name), state, aside(_KINDS[account.kind]))
    skipped = sum(account.skipped.values())
    yield tag("p", f"{counted(account.rows_read, 'row')} read: {account.records:,} used and {skipped:,} skipped.")
    if not all(account.sheets.values()) or (source.sheet and len(account.sheets) > 1):
        sheets = (f"“{sheet}” ({f'{count:,}' if count else 'none'})" for sheet, count in account.sheets.items())
        yield tag("p", f"Records taken from each sheet: {', '.join(sheets)}.")
    if account.skipped:
        reasons = (
            (
                reason[:1].upper() + reason[1:],
                f"{count:,}",
                "Nothing is lost"
                if reason in HARMLESS
                else "; ".join(row.place for row in account.first_skipped if row.reason == reason),
            )
            for reason, count in account.skipped.items()
        )
        yield table(("Why they were skipped", "Rows", "Where to look"), reasons, numbers=(1,))
    if unmatched:
        words = listed([f"“{column_words(column)}”" for column in unmatched])
        yield notice("watch", f"No field was recognised for {words}. If the source has it, choose it below.")
    if answers := sorted(account.unknown_answers.items(), key=lambda answer: -answer[1]):
        some = ", ".join(f"“{answer}” ({count:,})" for answer, count in answers[:_MOST_ANSWERS])
        yield notice("watch", "These answers were not understood, so they count as unknown:", some)
    if account.suspected_static_gates:
        sentence = "These seem to be static pauses, which are counted only once they are chosen as gates:"
        yield notice("watch", sentence, ", ".join(account.suspected_static_gates))
    for warning in account.warnings:
        yield notice("watch", _in_the_pages_words(warning[:1].upper() + warning[1:]))
    if taken := {column_words(column): field for column, field in account.columns.items()}:
        others = ", ".join(spare_fields(account)) or None
        yield folded("Which field was taken for what", facts(taken | {"Other fields": others}))
