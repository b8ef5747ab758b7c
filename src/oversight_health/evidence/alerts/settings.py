"""The `[alerts]` table of the settings file."""

from pydantic import Field

from oversight_health.connectors.settings import Section


class AlertSettings(Section):
    urls: list[str] = Field([], repr=False)
