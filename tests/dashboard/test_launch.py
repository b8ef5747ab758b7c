import socket
import sqlite3
import webbrowser
from contextlib import closing
from functools import partial
from pathlib import Path
from queue import Queue

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver
from sqlalchemy import make_url

from oversight_health.dashboard.server import serving as server
from tests.support.dashboard import LINKS, log_rows, owners_cookie, response_to, serving, untidy_export
from tests.support.pages import settled
from tests.support.postgres import free_port

WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "AAAAAAAAAAAAAAAAAAAAAA==",
}


@pytest.fixture
def launches(monkeypatch):
    """What would have been served. Nothing listens, so a check that wrongly lets a launch through cannot hang."""
    served = []
    monkeypatch.setattr(server, "serve", lambda what, *_: served.append(what))
    return served


def refusal(oversight, *arguments):
    result = oversight("dashboard", "--port", free_port(), *arguments)
    assert (result.exit_code, result.stderr.count("Error: ")) == (2, 1), result.stderr
    return result.stderr


def test_a_bad_source_is_one_message_at_launch(oversight, launches, tmp_path, postgres_url):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as connection:
        connection.execute("create table orders (id integer)")
    with SqliteSaver.from_conn_string(str(tmp_path / "quiet.sqlite")) as saver:
        saver.setup()
    wrong = make_url(postgres_url).set(password="Hunter2")

    assert "missing.csv" in refusal(oversight, "missing.csv")
    assert "not a LangGraph checkpointer" in refusal(oversight, "shop.db")
    assert "quiet.sqlite" in refusal(oversight, "quiet.sqlite")
    assert "is not a time" in refusal(oversight, "--as-of", "soon")
    for url in (wrong, wrong.set(port=free_port())):
        assert "Hunter2" not in refusal(oversight, url.render_as_string(hide_password=False))
    assert not launches


def test_a_source_that_only_needs_a_choice_is_served_unless_nobody_could_make_it(oversight, launches, tmp_path):
    (tmp_path / "export.csv").write_bytes(untidy_export())
    assert "Sources page" in oversight("dashboard", "export.csv", "--port", free_port()).stderr
    assert "not UTF-8" in refusal(oversight, "export.csv", "--shared")
    assert len(launches) == 1


def test_the_sample_is_served_when_there_is_nothing_else(oversight, launches):
    assert "simulated sample data" in oversight("dashboard", "--port", free_port()).stderr
    assert launches[0].dataset.workspace.is_sample


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.7", "oversight.example", "127.0.0.1.example"])
def test_any_host_but_loopback_needs_shared(oversight, launches, monkeypatch, host):
    monkeypatch.delattr(socket, "create_server")
    assert "--shared" in refusal(oversight, "--host", host)


def test_a_busy_port_is_named(oversight, launches):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        result = oversight("dashboard", "--port", port)
    assert result.exit_code == 2
    assert f"port {port}" in result.stderr


def test_only_this_computers_names_and_the_dashboards_own_origin_are_answered(tmp_path):
    log_rows().write_csv(tmp_path / "log.csv")
    # Another Streamlit app's settings must not reach this one.
    (tmp_path / ".streamlit").mkdir()
    (tmp_path / ".streamlit" / "config.toml").write_text('[server]\nbaseUrlPath = "other"\nport = 1\n')
    with serving(tmp_path, "log.csv") as port:
        owner = owners_cookie(port)
        stream = partial(response_to, port, "/_stcore/stream")
        assert response_to(port, "/_stcore/health") == (200, "ok")
        assert response_to(port, headers=owner | {"Host": f"localhost:{port}"})[0] == 200
        assert response_to(port, headers=owner | {"Host": "other.example"})[0] == 403
        assert stream(WEBSOCKET | owner | {"Host": "other.example"})[0] == 403
        assert stream(WEBSOCKET | owner | {"Origin": "http://localhost:1"})[0] == 403
        assert stream(WEBSOCKET | owner | {"Origin": f"http://127.0.0.1:{port}"})[0] == 101


def test_own_data_opens_only_through_the_printed_link(chromium, tmp_path, monkeypatch):
    log_rows().write_csv(tmp_path / "log.csv")
    opened = Queue()
    monkeypatch.setattr(webbrowser, "open", opened.put)
    with serving(tmp_path, "log.csv") as port:
        for path in ("/", "/records", "/media/any.csv", "/?token=", "/?token=wr%C3%B6ng"):
            status, said = response_to(port, path, {"Cookie": f"oversight-{port}=stale"})
            assert (status, "Open the whole link" in said) == (403, True)
        assert response_to(port, "/_stcore/stream", WEBSOCKET)[0] == 403

        with server.opened_in_browser(LINKS[port]), closing(chromium.new_page()) as page:
            file = opened.get(timeout=60)
            assert LINKS[port].partition("=")[2] not in file
            assert Path(file.removeprefix("file://")).parent.stat().st_mode & 0o077 == 0
            page.goto(file)
            settled(page, "March 2026")
            assert "token" not in page.url
            assert f"oversight-{port}" not in page.evaluate("document.cookie")


def test_a_shared_dashboard_answers_only_what_the_proxy_vouches_for(tmp_path):
    log_rows().write_csv(tmp_path / "log.csv")
    proxied = {"Host": "oversight.example", "X-Email": "dana@example.com"}
    with serving(
        tmp_path, "log.csv", "--shared", "--user-header", "X-Email", "--public-host", "oversight.example"
    ) as port:
        assert response_to(port, headers=proxied)[0] == 200
        assert response_to(port, "/_stcore/stream", WEBSOCKET | proxied)[0] == 101
        assert response_to(port, "/_stcore/health")[0] == 200
        status, said = response_to(port)
        assert (status, "Sign in first" in said) == (403, True)
        assert response_to(port, "/_stcore/stream", WEBSOCKET)[0] == 403
        for changes in ({"X-Email": " "}, {"x-email": "someone.else@example.com"}, {"Host": "other.example"}):
            assert response_to(port, headers=proxied | changes)[0] == 403
