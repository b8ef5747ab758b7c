"""Whether there is a history yet. Every command asks, so a missing file is answered without loading SQLAlchemy."""

from pathlib import Path

from oversight_health.connectors.locations import is_url
from oversight_health.connectors.source_settings import require_variables


def history_exists(location: str) -> bool:
    """False for a missing file or an empty database. Anything else that is not a readable history is an error."""
    if not is_url(require_variables(location)) and not Path(location).exists():
        return False
    from oversight_health.connectors.history.store import reading_history

    with reading_history(location) as connection:
        return connection is not None
