"""The period and filters above each page. The URL holds their values, so a link shows what its sender saw."""

from typing import Any

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

from oversight_health.analytics.presentation.period_words import period_in_words
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.identity.names import name_keys
from oversight_health.dashboard.components.markup import notice, write
from oversight_health.dashboard.components.scripts import run_script
from oversight_health.dashboard.state.view import FILTERS, HELD_ACROSS_PAGES, View
from oversight_health.dashboard.state.visit import Visit

_SHOWN = "period shown"
_NAME_THE_PERIOD = """
const address = new URL(location);
address.searchParams.set("period", "{}");
history.replaceState(null, "", address);
"""


def choose_view(visit: Visit, page: str) -> View:
    """Draw the bar, and return what it is set to."""
    dataset, bar = visit.dataset, st.container(horizontal=True, gap="xsmall")
    with st.spinner("Assessing the records"):
        label = _period(visit)
        assessment = dataset.covering(label)
    verdict = assessment.verdicts[label]
    titles = {label: verdict.period.title} | dataset.periods if label not in dataset.periods else dataset.periods
    with bar:
        st.selectbox(
            "Period",
            titles,
            format_func=lambda option: titles.get(option, option),
            accept_new_options=True,
            icon=":material/calendar_month:",
            width=_room_for(titles[label]),
            label_visibility="collapsed",
            key=_mirror("period", label),
            on_change=_period_to_url,
            args=(visit,),
        )
    for name in FILTERS:
        options = dataset.names[name]
        chosen = _known(name, options)
        if options:
            bar.selectbox(
                name.capitalize(),
                options,
                index=None,
                placeholder=f"All {name}s",
                width=_room_for(chosen) if chosen else "stretch",
                label_visibility="collapsed",
                key=_mirror(name, chosen),
                on_change=_to_url,
                args=(name,),
            )
    st.session_state[_SHOWN] = label
    # Setting it through Streamlit would add a step to the browser's history, which Back could never get past.
    run_script("period", "" if st.query_params.get("period") == label else _NAME_THE_PERIOD.format(label))
    view = View(visit, page, assessment, verdict, st.query_params.to_dict() | {"period": label})
    if view.unfollowed:
        write(view.unfollowed)
    return view


def held_choices() -> dict[str, str]:
    """The period and filters of this tab. They are the same before and after the address has gained its period."""
    shown = {"period": st.session_state[_SHOWN]} if _SHOWN in st.session_state else {}
    return shown | {name: st.query_params[name] for name in HELD_ACROSS_PAGES if name in st.query_params}


def choice(name: str, label: str, options: dict[str, str], *, buttons: bool = False) -> str:
    """A page's own choice among fixed options, held in the URL. The first is the default."""
    wanted = st.query_params.get(name, "")
    chosen = wanted if wanted in options else next(iter(options))
    widget: Any = st.segmented_control if buttons else st.selectbox
    widget(
        label,
        options,
        format_func=options.__getitem__,
        required=buttons,
        label_visibility="collapsed" if buttons else "visible",
        key=_mirror(name, chosen),
        on_change=_to_url,
        args=(name,),
    )
    return chosen


def search_field(placeholder: str) -> str:
    """A search, held in the URL. Streamlit's own binding takes it out of the address that Back returns to."""
    wanted, context = st.query_params.get("search", ""), get_script_run_ctx()
    # A button pressed straight after typing arrives with the old address, so that counts only when it was followed.
    if "search" not in st.session_state or (context and context.is_history_navigation):
        st.session_state["search"] = wanted
    text = st.text_input("Search", type="search", placeholder=placeholder, key="search").strip()
    if text and text != wanted.strip():
        st.query_params["search"] = text
    elif wanted and not text:
        del st.query_params["search"]
    return text


def _room_for(chosen: str) -> int:
    """The width in pixels of a drop-down that shows its value whole, up to a third of the bar."""
    return min(max(80 + 7 * len(chosen), 170), 300)


def _period(visit: Visit) -> str:
    latest = visit.dataset.monthly.latest_month.label
    wanted = st.query_params.get("period", latest)
    try:
        return _label_of(wanted, visit)
    except SettingsError as error:
        write(notice("watch", f"{error} The latest month is shown instead."))
        del st.query_params["period"]
        return latest


def _label_of(text: str, visit: Visit) -> str:
    monthly = visit.dataset.monthly
    return period_in_words(text, monthly.months[-1].period.last, monthly.measures.scope.today)


def _period_to_url(visit: Visit) -> None:
    """A slip of the keyboard leaves the page on its period."""
    try:
        st.query_params["period"] = _label_of(st.session_state["choose-period"] or "", visit)
    except SettingsError as error:
        visit.news.append(("watch", str(error)))


def _known(name: str, options: list[str]) -> str | None:
    wanted = st.query_params.get(name)
    if wanted is None or wanted in options:
        return wanted
    # Two people can differ only in where their names part, as "Lin An" and "Li Nan" do.
    keys = name_keys([wanted, *options])
    alike = [option for option in options if keys[option] == keys[wanted]]
    if len(alike) == 1:
        st.query_params[name] = alike[0]
        return alike[0]
    write(notice("watch", f'These records have no {name} called "{wanted}", so that filter was dropped.'))
    del st.query_params[name]
    return None


def _mirror(name: str, value: str | None) -> str:
    """Set a widget to the URL's value, and return its key."""
    st.session_state[f"choose-{name}"] = value
    return f"choose-{name}"


def _to_url(name: str) -> None:
    if (value := st.session_state[f"choose-{name}"]) is None:
        st.query_params.pop(name, None)
    else:
        st.query_params[name] = value
