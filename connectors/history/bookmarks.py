"""Where each source was left at its last sync, so that the next read takes only what has changed."""

from dataclasses import dataclass
from datetime import datetime
from importlib.metadata import version

from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.reconciling.deliveries import stream_of
from oversight_health.connectors.reconciling.known import Known
from oversight_health.connectors.source_settings import ReadSettings, Source


@dataclass(frozen=True, repr=False)
class Bookmark:
    valid_for: str
    compared_at: datetime
    """When the source was last read in full."""
    mark: bytes

    def holds(self, source: Source, settings: ReadSettings, known: Known) -> bool:
        """Whether it is still valid. One kept with actions also serves a read without them, but not the reverse."""
        now = circumstances(source, settings, known)
        return now is not None and self.valid_for.startswith(now)


def circumstances(source: Source, settings: ReadSettings, known: Known) -> str | None:
    """A digest of all that would outdate a bookmark: the source's last import, erasures, settings and release."""
    number = known.latest_number(stream_of(source))
    # The location can hold a password, and is part of the stream already.
    how = settings.with_defaults(source).model_dump_json(exclude={"location"})
    erasures = len(known.erased.erasures)
    of_records = digest(number, erasures, how, settings.limits, settings.roster, version("oversight-health"))
    of_actions = digest(sorted(settings.guarded_tools.items())) if settings.read_actions else ""
    return of_records + of_actions if number else None
