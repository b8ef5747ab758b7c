"""Try other thresholds, overall or for one gate, see which months would have alerted, and save them."""

import re

import streamlit as st

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.findings import Finding
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.presentation.words import THRESHOLDS
from oversight_health.analytics.wording import counted
from oversight_health.connectors.identity.digests import digest
from oversight_health.dashboard.components.markup import aside, notice, pill, saying_errors, section, table, tag, write
from oversight_health.dashboard.components.status_grid import GRID_MONTHS, mark, status_grid
from oversight_health.dashboard.components.tables import paged
from oversight_health.dashboard.state.visit import Visit
from oversight_health.workspace_edits.saving import save_thresholds

_EDITS = "typed thresholds"

Edits = dict[tuple[str | None, str], str]
"""What was typed, by gate and threshold. It is laid over the saved policy, which another tab can change meanwhile."""


def show(visit: Visit) -> None:
    current = visit.dataset.monthly
    edits: Edits = st.session_state.setdefault(_EDITS, {})
    write(
        tag("p.muted", "Change a threshold to see which past months would have alerted. Nothing counts until you save.")
    )
    gates = sorted({*visit.dataset.names["gate"], *current.policy.gates}, key=str.casefold)
    wanted = st.query_params.get("gate")
    start = gates.index(wanted) if wanted in gates else None
    gate = st.selectbox("Thresholds for", gates, start, placeholder="All gates", width=320)
    _fields(current.policy, gate, edits)
    policy, mistakes = _with_edits(current.policy, edits)
    with saying_errors():
        _buttons(visit, policy, mistakes, changed=policy != current.policy)
    if not visit.trial or visit.trial[0] is not current or visit.trial[1].policy != policy:
        with st.spinner("Judging every month again"):
            visit.trial = (current, current if policy == current.policy else visit.dataset.monthly_under(policy))
    _own_thresholds(policy)
    _effect(current, visit.trial[1])


def _fields(saved: Policy, gate: str | None, edits: Edits) -> None:
    """They take text, because Streamlit's number field submits another value in place of an empty or bad one."""

    def note(name: str, key: str) -> None:
        edits[gate, name] = st.session_state[key].strip()
        if edits[gate, name] == _written(saved, gate, name):
            del edits[gate, name]

    with st.grid(3, min_column_width=220):
        for name, words in THRESHOLDS.items():
            key, was = f"threshold {name} {digest(gate)}", _written(saved, gate, name)
            # Setting a field replaces what is being typed in it.
            if st.session_state.get(key) != (text := edits.get((gate, name), was)):
                st.session_state[key] = text
            with st.container(gap="xxsmall"):
                st.text_input(
                    f"{words.title} (%)" if words.is_share else words.title,
                    placeholder=f"{_written(saved, None, name)}, as for all gates" if gate else "",
                    autocomplete="off",
                    key=key,
                    on_change=note,
                    args=(name, key),
                )
                st.html(aside(words.meaning, f" Saved: {was}." if was and text != was else None))


def _written(policy: Policy, gate: str | None, name: str) -> str:
    value = getattr(policy.thresholds if gate is None else policy.gate(gate), name)
    return "" if value is None else f"{value * (100 if THRESHOLDS[name].is_share else 1):.10g}"


def _with_edits(policy: Policy, edits: Edits) -> tuple[Policy, list[str]]:
    """The policy with every edit that can be used, and a sentence on each that cannot."""
    mistakes = []
    for (gate, name), text in edits.items():
        words, value = THRESHOLDS[name], _number(text, THRESHOLDS[name].is_share)
        if value is None and (text or gate is None):
            wrong = f"cannot be “{text}”" if text else "is empty"
            allowed = "above 0 and up to 100, such as 97.5" if words.is_share else "above 0, such as 7 or 1200"
            mistakes.append(f"{words.title}{f' at {gate}' if gate else ''} {wrong}. Write a number {allowed}.")
        elif gate is None:
            policy = policy.model_copy(update={"thresholds": policy.thresholds.model_copy(update={name: value})})
        elif value != getattr(policy.gate(gate), name):
            edited = policy.gate(gate).model_copy(update={name: value})
            policy = policy.model_copy(update={"gates": {**policy.gates, gate: edited}})
    return policy, mistakes


def _number(text: str, is_share: bool) -> float | None:
    """A comma is a decimal point, except before three digits: "1,200" could be read either way."""
    written = text.removesuffix("%").strip() if is_share else text
    if not re.fullmatch(r"\d{1,9}|\d{0,9}(\.\d+|,\d\d?)", written):
        return None
    value = round(float(written.replace(",", ".")) / (100 if is_share else 1), 12)
    return value if value > 0 and (value <= 1 or not is_share) else None


def _buttons(visit: Visit, policy: Policy, mistakes: list[str], changed: bool) -> None:
    """The buttons are never disabled, because a field sends its text only when it is left, as for a button."""
    barred = visit.why_not_saved
    with st.container(horizontal=True, vertical_alignment="center"):
        saving, undoing = not barred and st.button("Save thresholds", type="primary"), st.button("Undo changes")
        if barred:
            st.html(aside(f"Thresholds can be tried here, but not saved. {barred}"))
        elif changed or mistakes:
            st.html(pill("watch", "Not saved yet", data_unsaved=""))
    if undoing:
        _start_afresh(visit)
    if mistakes:
        write(notice("alert", f"{'Nothing was saved. ' if saving else ''}{' '.join(mistakes)}"))
    elif saving and not changed:
        write(notice("info", "These are the saved thresholds already."))
    elif saving:
        visit.use_saved(save_thresholds(visit.workspace, visit.dataset.monthly.policy, policy))
        visit.news.append(("clear", f"Saved to {visit.workspace.settings_file.name}. Every page now uses them."))
        _start_afresh(visit)


def _start_afresh(visit: Visit) -> None:
    visit.trial = None
    del st.session_state[_EDITS]
    st.rerun()


def _own_thresholds(policy: Policy) -> None:
    rows = [
        (gate, words.title, words.cell(value).text)
        for gate, own in policy.gates.items()
        for name, words in THRESHOLDS.items()
        if (value := getattr(own, name)) is not None
    ]
    if rows:
        write(section("Gates with their own thresholds"), table(("Gate", "Threshold", "Value"), rows, numbers=(2,)))


def _effect(current: Assessment, tried: Assessment) -> None:
    versions = {"As saved": current} | ({} if tried is current else {"With your changes": tried})
    alerts = [sum(month.status == "alert" for month in version.months) for version in versions.values()]
    said = f"As saved, {alerts[0]:,} of {counted(len(current.months), 'month')} alerted."
    grid = [(name, [mark(month.status) for month in it.months[-GRID_MONTHS:]]) for name, it in versions.items()]
    if tried is not current:
        said += f" With your changes, {alerts[-1]:,} would have."
    write(section("What past months would have shown", said), status_grid(current.months[-GRID_MONTHS:], grid))
    if tried is current:
        return

    def words(finding: Finding | None) -> str:
        return pill(finding.severity) if finding else "Not raised"

    rows = []
    for before, after in zip(reversed(current.months), reversed(tried.months), strict=True):
        was, now = ({finding.id: finding for finding in month.findings} for month in (before, after))
        rows += [
            (before.period.title, finding.title, finding.about, words(was.get(key)), words(now.get(key)))
            for key, finding in (was | now).items()
            if words(was.get(key)) != words(now.get(key))
        ]
    if not rows:
        write(notice("info", "No finding in any month would have been different."))
        return
    write(section("Findings that would change"))
    with paged(len(rows), "changes") as page:
        write(table(("Month", "Finding", "About", "As saved", "With your changes"), rows[page]))
