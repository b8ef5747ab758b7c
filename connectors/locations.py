"""Locations as users give them, and how to name one without giving away its secrets."""

import re
from pathlib import Path

from oversight_health.connectors.source_settings import Source

_URL = re.compile(r"([A-Za-z][\w+.-]+)://(.*)", re.DOTALL)
_SECRET_IN_QUERY = re.compile(r"[?&;]\w*(?:pass|pwd|secret|token|key|connect)\w*=", re.IGNORECASE)


def is_url(location: str) -> bool:
    return _URL.match(location) is not None


def safe_name(location: str) -> str:
    """A file's name, or a URL without its user, password and query."""
    if url := _URL.match(location):
        # A password typed without escapes can hold any character, so everything up to the last "@" goes.
        address = re.split(r"[?#;]", _SECRET_IN_QUERY.split(url[2])[0].rpartition("@")[2])[0]
        return Path(address).name if url[1].startswith("sqlite") else f"{url[1]}://{address}"
    return Path(location).name or Path(location).resolve().name


def source_name(source: Source) -> str:
    return source.name or safe_name(source.location)


def holds_secret(location: str) -> bool:
    """Whether a location is a URL with a password or key in it."""
    url = _URL.match(location)
    return url is not None and (":" in url[2].rpartition("@")[0] or _SECRET_IN_QUERY.search(url[2]) is not None)
