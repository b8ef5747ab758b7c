"""The `[report]` table of the settings file."""

from oversight_health.connectors.settings import Section


class ReportSettings(Section):
    font_folder: str | None = None
    signing_key: str | None = None
