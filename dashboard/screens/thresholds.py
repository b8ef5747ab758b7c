"""Try other thresholds, overall or for one gate, see which months would have alerted, and save them."""

import streamlit as st

from oversight_health.analytics.assessment import Assessment
from oversight_health.analytics.findings import Finding
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.presentation.words import THRESHOLDS
from oversight_health.analytics.wording import counted
from oversight_health.connectors.identity.digests import digest
from oversight_health.dashboard.components.markup import aside, notice, pill, saying_errors, section, table, tag, write
from oversight_health.dashboard.components.paging import paged
from oversight_health.dashboard.components.status_grid import GRID_MONTHS, mark, status_grid
from oversight_health.dashboard.state.visit import Visit
from oversight_health.workspace_edits.saving import save_thresholds


def show(visit: Visit) -> None:
    current = visit.dataset.monthly
    if not visit.trial or visit.trial[0] is not current:
        # A refresh or an upload brings other records, and must not undo what is being tried.
        tried = visit.trial[1].policy if visit.trial and visit.has_tried_thresholds else current.policy
        visit.trial = (current, current if tried == current.policy else visit.dataset.monthly_under(tried))
    write(
        tag("p.muted", "Change a threshold to see which past months would have alerted. Nothing counts until you save.")
    )
    gates = sorted({*visit.dataset.names["gate"], *current.policy.gates}, key=str.casefold)
    wanted = st.query_params.get("gate")
    start = gates.index(wanted) if wanted in gates else None
    gate = st.selectbox("Thresholds for", gates, start, placeholder="All gates", width=320)
    policy = _edit(visit.trial[1].policy, gate, digest(current.policy.model_dump_json(), str(visit.resets), gate))
    if policy != visit.trial[1].policy:
        with st.spinner("Judging every month again"):
            visit.trial = (current, current if policy == current.policy else visit.dataset.monthly_under(policy))
    with saying_errors():
        _buttons(visit, policy, changed=policy != current.policy)
    _own_thresholds(policy)
    _effect(current, visit.trial[1])


def _edit(policy: Policy, gate: str | None, key: str) -> Policy:
    held = policy.thresholds if gate is None else policy.gate(gate)
    changes: dict[str, float | None] = {}
    with st.grid(3, min_column_width=220):
        for name, words in THRESHOLDS.items():
            value, scale = getattr(held, name), 100 if words.is_share else 1
            shown = None if value is None else float(round(value * scale, 6))
            # Streamlit resets a widget whose `value` changes, so the starting value goes through the session state.
            st.session_state.setdefault(f"{name}-{key}", shown)
            with st.container(gap="xxsmall"):
                entered = st.number_input(
                    f"{words.title} (%)" if words.is_share else words.title,
                    min_value=min(0.1, shown or 0.1),
                    max_value=100.0 if words.is_share else None,
                    value="min" if gate is None else None,
                    step=1.0,
                    format="%g",
                    placeholder=f"{getattr(policy.thresholds, name) * scale:g}, as for all gates",
                    key=f"{name}-{key}",
                )
                st.html(aside(words.meaning))
            if entered != shown and (entered is not None or gate is not None):
                changes[name] = entered and round(entered / scale, 8)
    if not changes:
        return policy
    edited = held.model_copy(update=changes)
    return policy.model_copy(
        update={"thresholds": edited} if gate is None else {"gates": {**policy.gates, gate: edited}}
    )


def _buttons(visit: Visit, policy: Policy, changed: bool) -> None:
    if visit.is_shared:
        barred = "On a shared dashboard thresholds can be tried, and only its administrator can save them."
    else:
        barred = "The sample data's thresholds can be tried, but not saved." if visit.workspace.is_sample else ""
    with st.container(horizontal=True, vertical_alignment="center"):
        if not barred and st.button("Save thresholds", type="primary", disabled=not changed):
            saved = save_thresholds(visit.workspace, visit.dataset.monthly.policy, policy)
            with st.spinner("Assessing the records"):
                visit.served.reopen(visit.dataset)
                if visit.draft:
                    visit.try_out(saved)
            visit.trial = None
            visit.news.append(("clear", f"Saved to {visit.workspace.settings_file.name}. Every page now uses them."))
            st.rerun()
        if st.button("Undo changes", disabled=not changed):
            visit.trial, visit.resets = None, visit.resets + 1
            st.rerun()
        if barred:
            st.html(aside(barred))
        elif changed:
            st.html(pill("watch", "Not saved yet", data_unsaved=""))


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
    write(
        section(
            "What past months would have shown",
            said,
            None if tried is current else f" With your changes, {alerts[-1]:,} would have.",
        ),
        status_grid(current.months[-GRID_MONTHS:], grid),
    )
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
