"""The settings for what is kept and handed on."""

from pydantic import Field

from oversight_health.connectors.source_settings import Section
from oversight_health.evidence.alerts.alert_settings import AlertSettings
from oversight_health.evidence.pack.report_settings import ReportSettings

DEFAULT_HISTORY = "oversight-history.sqlite"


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
