"""The few things that only the browser can do."""

from secrets import token_hex

import streamlit as st


def run_script(name: str, code: str) -> None:
    """Run our own code, which must hold no text from records, once for each time that this is drawn."""
    # Streamlit leaves an unchanged element alone, so each differs by a comment.
    script = f"<script>{{{code}}} // {token_hex(4)}</script>" if code else "<span></span>"
    st.container(key=f"script-{name}").html(script, unsafe_allow_javascript=True)
