"""Giving the visitor a file.

Streamlit's download button builds its file apart from the page: it misses what was typed just before, and cannot say
why it failed. So a plain button asks for the file, and the run that draws the page builds it.
"""

from collections.abc import Callable
from secrets import token_hex

import streamlit as st

from oversight_health.connectors.errors import OversightError
from oversight_health.dashboard.components.markup import aside, notice, write
from oversight_health.dashboard.components.scripts import run_script

# The button's own code can arrive after this does.
_PRESS = """
const press = (tries) => {{
  const button = document.querySelector(".st-key-{} button");
  if (button) button.click();
  else if (tries) setTimeout(press, 50, tries - 1);
}};
press(1200);
"""


def in_file_name(period: str) -> str:
    return period.replace("..", "-to-")


def hand_over(name: str, build: Callable[[], bytes]) -> None:
    """Build a file and start its download, or say why there is none."""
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
    run_script("download", _PRESS.format(key))
