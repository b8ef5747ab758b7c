"""The `[alerts]` table of the settings file."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from oversight_health.connectors.source_settings import Section


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://[^\s@<>()/]+(/[^\s<>()]*)?", text):
        raise ValueError("write a web address with no password in it, such as https://oversight.example.com")
    return text


class AlertSettings(Section):
    urls: list[str] = Field([], repr=False)
    """Where to send, as Apprise URLs."""
    dashboard_url: Annotated[str, AfterValidator(_web_address)] | None = None
    window_days: int = Field(30, ge=1, le=3660)
    silent_days: float = Field(7, ge=0, le=3660)
    """How long a source may go without a record. With 0, for ever."""
    min_severity: Literal["alert", "watch"] = "watch"
    include_names: bool = False
