"""The secret in the launcher's link, which tells the dashboard's owner from other accounts on the computer."""

import webbrowser
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from html import escape
from pathlib import Path
from secrets import compare_digest, token_urlsafe
from tempfile import TemporaryDirectory
from threading import Thread

PARAMETER = "token"
# New at each start and never stored.
SECRET = token_urlsafe(32)


def is_secret(text: str) -> bool:
    return compare_digest(text.encode(errors="replace"), SECRET.encode())


def is_owner(cookies: Mapping[str, str]) -> bool:
    """Whether this browser has followed the launcher's link."""
    return any(map(is_secret, cookies.values()))


@contextmanager
def opened_in_browser(link: str) -> Iterator[None]:
    """Open a link by way of a private file, since every account can read a browser's command line."""
    with TemporaryDirectory(prefix="oversight-") as folder:
        page = Path(folder) / "dashboard.html"
        page.write_text(f'<meta http-equiv="refresh" content="0; url={escape(link)}">', encoding="utf-8")
        Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        yield
