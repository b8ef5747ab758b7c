"""Serving the pages from this process, so that no address or password is handed to another."""

import gc
import signal
import socket
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from html import escape
from ipaddress import ip_address
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread
from typing import Any

import streamlit as st
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import RedirectResponse
from starlette.routing import Route

from oversight_health.connectors.errors import SettingsError
from oversight_health.dashboard.charts.drawing import figure
from oversight_health.dashboard.frame import main
from oversight_health.dashboard.server.guard import PARAMETER, SECRET, Guard
from oversight_health.dashboard.state.dataset import Served
from oversight_health.dashboard.state.lookout import Lookout

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "::1")
_USUAL_PORTS = range(8501, 8521)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def free_port(host: str, port: int | None) -> int:
    """The port asked for if it can be listened on; with none asked for, the first usual one that can."""
    for candidate in _USUAL_PORTS if port is None else [port]:
        try:
            with socket.create_server((host, candidate), family=socket.AF_INET6 if ":" in host else socket.AF_INET):
                return candidate
        except OSError as error:
            problem = (error.strerror or str(error)).partition(" (")[0]
    raise SettingsError(
        f"Cannot listen on {host}, port {candidate}: {problem}. "
        "If another program has the port, stop it or choose another with --port. Otherwise check --host."
    )


def load_libraries() -> None:
    """Call this before any records are read, since what exists by then is never freed."""
    # Plotly imports its classes when a figure first uses them.
    figure([{"type": kind} for kind in ("scatter", "bar", "heatmap")], {}, {}, shapes=[{}]).to_json()
    # Streamlit collects garbage after each page, which delays it. Freezing spares it the libraries' objects.
    gc.freeze()


def serve(served: Served, host: str, port: int, public_hosts: tuple[str, ...], ready: Callable[[str], None]) -> None:
    """Serve until interrupted. `ready` is given the link to it once the port is open."""
    header = served.launch.user_header

    @asynccontextmanager
    async def announce(_: st.App) -> AsyncIterator[None]:
        address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
        ready(address if header else f"{address}/?{PARAMETER}={SECRET}")
        yield

    # Ending as on Ctrl-C lets Python delete the visitors' uploads.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    hosts = (
        tuple(name.lower() for name in (*_LOOPBACK_NAMES, host, *public_hosts)) if public_hosts or not header else ()
    )
    guard = Middleware(Guard, hosts, header, lambda: served.dataset.workspace.is_sample)
    app = st.App(
        partial(main, served), routes=[Route("/overview", _to_overview)], middleware=[guard], lifespan=announce
    )
    if served.launch.look_every:
        Lookout(served).start(served.launch.look_every)
    app.run(
        config=dict(_options(_config()))
        | {
            "server.address": host,
            "server.port": port,
            "server.allowedHosts": list(hosts),
            "server.trustedUserHeaders": {header: "name"} if header else {},
        }
    )


def _to_overview(request: Request) -> RedirectResponse:
    """Every other page is at its name. Streamlit serves the first at the root alone."""
    return RedirectResponse(f"./?{request.url.query}".removesuffix("?"))


def _config() -> dict[str, Any]:
    """A wheel has the file inside this package, and a clone has it at the top."""
    package = Path(__file__).resolve().parents[1]
    file = next(filter(Path.exists, (folder / ".streamlit" / "config.toml" for folder in (package, package.parent))))
    return tomllib.loads(file.read_text(encoding="utf-8"))


def _options(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        yield from _options(value, f"{prefix}{key}.") if isinstance(value, dict) else [(prefix + key, value)]


@contextmanager
def opened_in_browser(link: str) -> Iterator[None]:
    """Open a link by way of a private file, since every account can read a browser's command line."""
    with TemporaryDirectory(prefix="oversight-") as folder:
        page = Path(folder) / "dashboard.html"
        page.write_text(f'<meta http-equiv="refresh" content="0; url={escape(link)}">', encoding="utf-8")
        Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        yield
