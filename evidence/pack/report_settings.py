"""The `[report]` table of the settings file."""

from pydantic import Field

from oversight_health.connectors.source_settings import Section


class ReportSettings(Section):
    organisation: str | None = Field(None, max_length=100)
    font_folder: str | None = None
    signing_key: str | None = Field(None, repr=False)
