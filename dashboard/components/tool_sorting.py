"""The form that sorts tools by whether what they do can be undone."""

from collections.abc import Mapping

import streamlit as st
import tomlkit

from oversight_health.analytics.actions.tool_names import sounds_lasting
from oversight_health.analytics.policy import Reversibility
from oversight_health.analytics.presentation.words import STAKES
from oversight_health.analytics.wording import counted
from oversight_health.connectors.identity.digests import digest
from oversight_health.dashboard.components.markup import aside, pill, section, tag, write
from oversight_health.dashboard.state.visit import Visit
from oversight_health.workspace_edits.saving import save_reversibility

Answers = Mapping[str, Reversibility | None]

_WHY = (
    "Say whether what each tool does can be undone. If it cannot, any run without a person's approval is an alert. "
    "Ask the agent's developers if you are unsure."
)
_TO_COPY = "tools to copy"


def show_sorting(visit: Visit) -> None:
    """It lists the tools of every period, since an answer holds for all of them."""
    assessment = visit.dataset.monthly
    names = {tool.tool for month in assessment.months for tool in month.actions.figures.tools}
    if not (names and visit.may_write):
        return
    ordered = sorted(names, key=lambda name: (not sounds_lasting(name), name.casefold()))
    saved = {name: assessment.policy.gate(name).reversibility for name in ordered}
    write(section("Sort the tools", _WHY))
    with st.form("sort the tools", border=False):
        for name in (name for name in saved if not saved[name]):
            _ask(name, None)
        if answered := sorted((name for name in saved if saved[name]), key=str.casefold):
            with st.expander(f"{counted(len(answered), 'tool')} already sorted"):
                for name in answered:
                    _ask(name, saved[name])
        label = "Show the lines for the settings" if visit.why_not_saved else "Save the answers"
        st.form_submit_button(label, on_click=_take, args=(visit, saved))
    if why := visit.why_not_saved:
        lines = st.session_state.pop(_TO_COPY, None)
        write(aside(why, " Send them the lines." if visit.is_shared else None), tag("pre", lines) if lines else None)


def _key(name: str, saved: Reversibility | None) -> str:
    """The key holds the saved answer, so that the field starts afresh when another tab saves one."""
    return f"undo-{digest(name, saved)}"


def _ask(name: str, saved: Reversibility | None) -> None:
    hint = pill("info", "Its name suggests a lasting effect") if not saved and sounds_lasting(name) else None
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.html(tag("div.row", tag("strong", name), hint), width=420)
        st.segmented_control(
            "Can it be undone?",
            STAKES,
            default=saved,
            format_func=STAKES.__getitem__,
            label_visibility="collapsed",
            key=_key(name, saved),
            wrap=True,
            persist_state="session",
        )


def _take(visit: Visit, shown: Answers) -> None:
    """Only what was changed here is saved, so that what another tab or an editor has saved since is kept."""
    chosen = {name: st.session_state.get(_key(name, saved), saved) for name, saved in shown.items()}
    answers = {name: answer for name, answer in chosen.items() if answer != shown[name]}
    if not answers:
        visit.news.append(("info", "No answer was changed. Choose one beside a tool first."))
    elif not visit.may_write or visit.why_not_saved:
        st.session_state[_TO_COPY] = "\n".join(_lines(name, answer) for name, answer in answers.items())
    else:
        with visit.errors_as_news():
            saved = save_reversibility(visit.workspace, answers)
            visit.use_saved(saved)
            for name in answers:
                del st.session_state[_key(name, shown[name])]
            visit.news.append(("clear", f"Saved {counted(len(answers), 'answer')} to {saved.settings_file.name}."))


def _lines(name: str, answer: Reversibility | None) -> str:
    setting = f'reversibility = "{answer}"' if answer else "# Take out its reversibility."
    return f"[gates.{tomlkit.key(name).as_string()}]\n{setting}\n"
