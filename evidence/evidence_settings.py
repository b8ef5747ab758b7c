"""The settings for what is kept and handed on."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from oversight_health.connectors.source_settings import Section

DEFAULT_HISTORY = "oversight-history.sqlite"


def _web_address(text: str) -> str:
    if not re.fullmatch(r"https?://[^\s@<>()/]+(/[^\s<>()]*)?", text):
        raise ValueError("write a web address with no password in it, such as https://oversight.example.com")
    return text


class AlertSettings(Section):
    """The `[alerts]` table."""

    urls: list[str] = Field([], repr=False)
    """Where to send, as Apprise URLs."""
    dashboard_url: Annotated[str, AfterValidator(_web_address)] | None = None
    window_days: int = Field(30, ge=1, le=3660)
    silent_days: float = Field(7, ge=0, le=3660)
    """How long a source may go without a record. With 0, for ever."""
    min_severity: Literal["alert", "watch"] = "watch"
    include_names: bool = False


class ReportSettings(Section):
    """The `[report]` table."""

    organisation: str | None = Field(None, max_length=100)
    font_folder: str | None = None
    signing_key: str | None = Field(None, repr=False)


class EvidenceSettings(Section):
    """The evidence layer's part of the settings file."""

    history: str = Field(DEFAULT_HISTORY, repr=False)
    history_keeps_text: bool = True
    acceptance_days: int = Field(365, ge=1, le=36_500)
    keep_text_days: int | None = Field(None, ge=1, le=36_500)
    keep_names_months: int | None = Field(None, ge=1, le=1_200)
    pseudonymise: bool = False
    alerts: AlertSettings = AlertSettings()
    report: ReportSettings = ReportSettings()
