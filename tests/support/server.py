"""A real LangGraph Server on loopback, with custom authentication."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest
from langgraph.pregel import Pregel

from tests.support.postgres import free_port
from tests.support.server_app import graphs

APP = Path(graphs.__file__).parent
# With these and --no-browser, the server opens no connection of its own.
OFFLINE = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "LANGSMITH_TRACING": "false"}


@contextmanager
def running_server():
    port = free_port()
    names = [name for name, value in vars(graphs).items() if isinstance(value, Pregel)]
    config = {
        "dependencies": [str(APP)],
        "graphs": {name: f"{APP / 'graphs.py'}:{name}" for name in names},
        "auth": {"path": f"{APP / 'auth.py'}:auth", "disable_studio_auth": True},
    }
    command = [Path(sys.executable).with_name("langgraph"), "dev", "--host", "127.0.0.1", "--port", str(port)]
    command += ["--no-browser", "--no-reload", "--allow-blocking", "--n-jobs-per-worker", "32"]
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("LANG", "OTEL_", "DD_"))}
    with tempfile.TemporaryDirectory() as folder, (Path(folder) / "log").open("wb") as log:
        (Path(folder) / "langgraph.json").write_text(json.dumps(config), encoding="utf-8")
        with subprocess.Popen(command, cwd=folder, env=inherited | OFFLINE, stdout=log, stderr=log) as server:
            try:
                yield _once_up(f"http://127.0.0.1:{port}", server, Path(log.name))
            finally:
                server.kill()


def _once_up(url, server, log):
    deadline = time.monotonic() + 180
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if httpx.get(f"{url}/ok", trust_env=False).is_success:
                return url
        time.sleep(0.2)
    raise RuntimeError(f"The server did not start:\n{log.read_text(encoding='utf-8')[-3000:]}")


@pytest.fixture(scope="session")
def langgraph_server(slow):
    with running_server() as url:
        yield url
