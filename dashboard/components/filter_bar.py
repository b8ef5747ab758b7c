"""The period and filters above each page. The URL holds their values, so a link shows what its sender saw."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from oversight_health.analytics.audiences.narrowing import FILTERS
from oversight_health.analytics.presentation.period_words import period_in_words
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.identity.names import name_keys
from oversight_health.dashboard.components.browser import name_the_period
from oversight_health.dashboard.components.markup import notice, write
from oversight_health.dashboard.state.view import View, ignored_filters
from oversight_health.dashboard.state.visit import Visit


def choose_view(visit: Visit, page: str, follows: Sequence[str]) -> View:
    """Draw the bar, and return what it is set to. The page is given only the filters that it `follows`."""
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
                disabled=name not in follows and not chosen,
                key=_mirror(name, chosen),
                on_change=_to_url,
                args=(name,),
            )
    visit.place["period"] = label
    name_the_period(label)
    query = st.query_params.to_dict() | {"period": label}
    write(ignored_filters("This page is", [name for name in FILTERS if name in query and name not in follows]))
    return View(visit, page, assessment, verdict, query, {name: query[name] for name in follows if name in query})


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
        return _label_of(wanted, visit)
    except SettingsError as error:
        write(notice("watch", f"{error} The latest month is shown instead."))
        del st.query_params["period"]
        return latest


def _label_of(text: str, visit: Visit) -> str:
    monthly = visit.dataset.monthly
    return period_in_words(text, monthly.months[-1].period.last, monthly.measures.scope.today)


def _period_to_url(visit: Visit) -> None:
    """A mistyped period leaves the page on the one that it shows."""
    with visit.errors_as_news("watch"):
        st.query_params["period"] = _label_of(st.session_state["choose-period"] or "", visit)


def _known(name: str, options: list[str]) -> str | None:
    """The option that the URL's filter names, in any spelling. A filter that names none is dropped."""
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
