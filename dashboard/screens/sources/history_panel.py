"""The history on the Sources page: what a sync would add, the imports so far, and the changes that await review."""

from collections.abc import Sequence

import streamlit as st

from oversight_health.analytics.wording import counted, day_name
from oversight_health.connectors.locations import safe_name
from oversight_health.connectors.reconciling.imports import Import
from oversight_health.dashboard.components.markup import (
    aside,
    folded,
    notice,
    saying_errors,
    section,
    table,
    tag,
    write,
)
from oversight_health.dashboard.state.visit import Visit
from oversight_health.evidence.corrections import Change, Listed, list_imports, review_changes, withdraw
from oversight_health.evidence.privacy.erasing import list_erasures
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.workspace_edits.forgetting import (
    TEXT_TURNED_OFF,
    apply_retention,
    erase,
    keeps_unwanted_text,
    plan_erasure,
)

_MOST_IMPORTS = 8
_MOST_CHANGES = 50
_COUNTS = {
    "New": "new",
    "Already known": "known",
    "Changed": "changed",
    "No longer pending": "decided",
    "Read again": "reread",
    "Gone unanswered": "gone",
    "New actions": "new_actions",
}


def history_panel(visit: Visit) -> None:
    """On a shared dashboard the history is only shown."""
    dataset, settings = visit.dataset, visit.workspace.settings
    if visit.workspace.is_sample or (visit.is_shared and not visit.workspace.uses_history):
        return
    write(
        section(
            "History",
            "Your lasting copy of the records, for when a source deletes them. You can withdraw an import later.",
        )
    )
    with saying_errors():
        if dataset.attempts and not (dataset.error or visit.is_shared):
            _preview(visit, dataset.to_import)
        if history := dataset.history:
            _imports(visit, list(list_imports(history, settings.pseudonymise))[::-1])
            _changes(visit, [change for change in dataset.changes if not change.is_reviewed])
            if erasures := list(list_erasures(history, settings.pseudonymise)):
                with st.container(border=True):
                    write(tag("h3", "Erasures"), *(tag("p", sentence) for sentence in reversed(erasures)))
            if not visit.is_shared and keeps_unwanted_text(visit.workspace, settings.history):
                _offer_to_clear_text(visit)


def _preview(visit: Visit, imports: Sequence[Import]) -> None:
    shown = {
        words: name
        for words, name in _COUNTS.items()
        if name in ("new", "known", "changed") or any(getattr(it, name) for it in imports)
    }
    rows = (
        (account.name, *(f"{getattr(it, name):,}" for name in shown.values()))
        for account, it in zip(visit.dataset.snapshot.accounts, imports, strict=False)
    )
    with st.container(border=True):
        write(tag("h3", "What would be added"), table(("Source", *shown), rows, numbers=range(1, len(shown) + 1)))
        if not any(it.adds_something for it in imports):
            write(aside("The history already holds all that these sources say."))
        elif visit.chosen:
            write(aside("Press “Read it this way” first, so that your changes above are part of it."))
        elif st.button("Add to history", type="primary"):
            _add(visit)


def _add(visit: Visit) -> None:
    workspace = visit.workspace
    with st.spinner("Adding to the history"):
        synced, _ = workspace.sync(workspace.settings.history, earlier=visit.dataset.attempts)
        retained = apply_retention(workspace, workspace.settings.history)
    added = counted(sum(entry.new for _, entry in synced.imports), "record")
    if actions := sum(entry.new_actions for _, entry in synced.imports):
        added += f" and {counted(actions, 'action')}"
    said = (
        f"Added {added} to {safe_name(workspace.settings.history)}, which now holds {counted(synced.held, 'record')}."
    )
    if not workspace.uses_history:
        said += " Start the dashboard without naming a source to see the history's records."
    if changed := sum(entry.changed for _, entry in synced.imports):
        visit.news.append(
            ("watch", f"{counted(changed, 'decision')} changed. Both versions are kept, and listed below.")
        )
    _done(visit, " ".join([said, *retained]))


def _done(visit: Visit, said: str) -> None:
    visit.use_saved(visit.workspace, visit.served.launch.locations)
    visit.news.insert(0, ("clear", said))
    visit.resets += 1
    st.rerun()


def _imports(visit: Visit, imports: Sequence[Listed]) -> None:
    def rows(some: Sequence[Listed]) -> list[tuple[str, ...]]:
        return [
            (str(it.number), day_name(it.at.astimezone(visit.zone).date()), it.source, it.brought, it.withdrawal or "")
            for it in some
        ]

    if not imports:
        return
    headings, older = ("Import", "Date", "Source", "What it brought", ""), imports[_MOST_IMPORTS:]
    with st.container(border=True):
        write(
            tag("h3", "Imports"),
            table(headings, rows(imports[:_MOST_IMPORTS])),
            folded(counted(len(older), "earlier import"), table(headings, rows(older))) if older else None,
        )
        standing = {it.number: f"{it.number}: {it.source}" for it in imports if not it.withdrawal}
        if visit.is_shared or not standing:
            return
        with (
            st.expander("Withdraw an import"),
            st.form(f"withdraw-{visit.resets}", border=False, enter_to_submit=False),
        ):
            number = st.selectbox("Import", list(standing), format_func=standing.__getitem__)
            who, note = _signature(visit, "withdraw")
            if st.form_submit_button("Withdraw it"):
                settings = visit.workspace.settings
                _, held = withdraw(settings.history, number, who, visit.now(), note, settings.aliases)
                still = "What a source above still holds is shown until you correct or remove that source."
                _done(visit, f"Import {number} is withdrawn. The history now holds {counted(held, 'record')}. {still}")


def _changes(visit: Visit, changes: Sequence[Change]) -> None:
    if not changes:
        return
    shown = changes[:_MOST_CHANGES]
    with st.container(border=True):
        why = "The figures use the later version. A control failure in the earlier one stands until it is reviewed."
        write(
            tag("h3", "Changes to review"),
            notice("watch", f"{counted(len(changes), 'change')} to decisions that were already kept.", why),
            table(("Import", "What changed"), ((str(change.number), change.sentence) for change in shown)),
            aside(f"These are the first {len(shown)}. The rest follow once they are reviewed.")
            if len(shown) < len(changes)
            else None,
        )
        if visit.is_shared:
            return
        with st.form(f"changes-{visit.resets}", border=False, enter_to_submit=False):
            who, note = _signature(visit, "changes")
            if st.form_submit_button("The later versions are right"):
                review_changes(visit.workspace.settings.history, shown, who, visit.now(), note)
                _done(visit, f"Reviewed {counted(len(shown), 'change')}. Only the later versions now count.")


def _offer_to_clear_text(visit: Visit) -> None:
    with st.form(f"clear-text-{visit.resets}", enter_to_submit=False):
        why = "Clearing it removes request text, arguments and comments, and cannot be undone. The figures stay."
        write(notice("watch", "The history holds text from before history_keeps_text was turned off.", why))
        who, note = _signature(visit, "clear-text")
        if st.form_submit_button("Clear the text"):
            with st.spinner("Clearing the text"):
                plan = plan_erasure(visit.workspace, all_text=True)
                erase(visit.workspace, plan, who, note or TEXT_TURNED_OFF)
            _done(visit, "The text is gone from the history. The sources, uploads and backups still have it.")


def _signature(visit: Visit, key: str) -> tuple[Reviewer, str]:
    with st.grid(2, min_column_width=240):
        name = st.text_input("Your name", visit.typed_name, key=f"{key}-name-{visit.resets}")
        note = st.text_input("Why", key=f"{key}-note-{visit.resets}")
    visit.typed_name = name or visit.typed_name
    return Reviewer(name=name), note
