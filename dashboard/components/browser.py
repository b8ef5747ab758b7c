"""The few things that only the browser can do: change its address in place, and start a download."""

from collections.abc import Callable
from secrets import token_hex

import streamlit as st

from oversight_health.connectors.errors import OversightError
from oversight_health.dashboard.components.markup import aside, notice, write

_NAME_THE_PERIOD = """
const address = new URL(location);
address.searchParams.set("period", "{}");
history.replaceState(null, "", address);
"""
# The button can be drawn after this script has started.
_PRESS = """
const press = (tries) => {{
  const button = document.querySelector(".st-key-{} button");
  if (button) button.click();
  else if (tries) setTimeout(press, 50, tries - 1);
}};
press(1200);
"""


def _run_script(name: str, code: str) -> None:
    """Run our own code, which must hold no text from records, once for each time that this is drawn."""
    # Streamlit leaves an unchanged element alone, so each differs by a comment.
    script = f"<script>{{{code}}} // {token_hex(4)}</script>" if code else "<span></span>"
    st.container(key=f"script-{name}").html(script, unsafe_allow_javascript=True)


def name_the_period(label: str) -> None:
    """Put the period in the address. `st.query_params` would add a step to the history that Back cannot get past."""
    _run_script("period", "" if st.query_params.get("period") == label else _NAME_THE_PERIOD.format(label))


def hand_over(name: str, build: Callable[[], bytes]) -> None:
    """Build a file and start its download, or say why there is none. Call it when a plain button is pressed.

    Streamlit's own download button builds its file apart from the page, so it misses what was typed just before, and
    cannot say why it failed.
    """
    try:
        with st.spinner("Building the file"):
            content = build()
    except OversightError as error:
        write(notice("alert", f"No file was made. {error}"))
        return
    key = f"file-{token_hex(4)}"
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        st.html(aside(f"{name} is ready. If your browser has not saved it:"), width="content")
        st.download_button("Save it", content, name, key=key, on_click="ignore", size="small")
    _run_script("download", _PRESS.format(key))
