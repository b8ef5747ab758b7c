"""The period and filters above each page. The URL holds their values, so a link shows what its sender saw."""

from typing import Any

import streamlit as st

from oversight_health.analytics.periods import ALL, Period
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.identity.names import name_keys
from oversight_health.dashboard.components.markup import notice, write
from oversight_health.dashboard.state.view import FILTERS, View
from oversight_health.dashboard.state.visit import Visit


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
            on_change=_to_url,
            args=("period",),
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
    return View(visit, page, assessment, verdict, st.query_params.to_dict())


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


def _room_for(chosen: str) -> int:
    """The width in pixels of a drop-down that shows its value whole, up to a third of the bar."""
    return min(max(80 + 7 * len(chosen), 170), 300)


def _period(visit: Visit) -> str:
    latest = visit.dataset.monthly.latest_month.label
    wanted = st.query_params.get("period", latest)
    try:
        return ALL if wanted.strip().lower() == ALL else Period.parse(wanted).label
    except SettingsError as error:
        write(notice("watch", f"{error} The latest month is shown instead."))
        del st.query_params["period"]
        return latest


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
