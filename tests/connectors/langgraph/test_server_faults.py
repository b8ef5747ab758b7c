"""Against a stand-in on loopback, which can fail in ways that a real server cannot be made to."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest
from xxhash import xxh3_128_hexdigest

from oversight_health import OversightError
from oversight_health.connectors.langgraph import server_api
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.source_settings import ReadSettings, Source
from tests.support.postgres import free_port

PAUSE_ID = xxh3_128_hexdigest(b"gate:task")


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.requests.append({name.lower(): value for name, value in self.headers.items()})
        reply = self.server.reply(self.path)
        if reply is None:
            return
        status, body = reply
        self.send_response(status)
        self.send_header("location", "/elsewhere")
        self.end_headers()
        self.wfile.write((body if isinstance(body, str) else json.dumps(body)).encode())

    do_GET = do_POST = respond  # noqa: N815

    def log_message(self, *args):
        pass


@pytest.fixture
def stand_in(monkeypatch):
    monkeypatch.setattr(server_api, "_RETRY_SECONDS", (0, 0, 0))
    monkeypatch.delenv("LANGGRAPH_API_KEY", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.reply = [], lambda path: (200, [])
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def reading_of(url, **source):
    return read_source(Source(location=url, **source), ReadSettings())


def run(minute, answer):
    at = f"2026-03-02T09:{minute:02}:00+00:00"
    arguments = {"command": {"resume": answer}}
    return {"run_id": at, "created_at": at, "updated_at": at, "status": "success", "kwargs": arguments}


def one_thread(runs, payload=None):
    task = {"id": "task", "name": "gate", "interrupts": [{"id": PAUSE_ID, "value": payload}], "result": {"done": 1}}
    state = {"checkpoint": {"checkpoint_id": "c1"}, "created_at": "2026-03-02T09:00:00+00:00", "tasks": [task]}
    replies = {"search": [{"thread_id": "t"}], "runs": runs, "history": [state] if payload else []}
    return lambda path: (200, replies[path.partition("?")[0].rpartition("/")[2]])


def test_only_the_named_variable_is_sent(stand_in, monkeypatch):
    for variable in ("LANGSMITH_API_KEY", "LANGCHAIN_API_KEY", "AGENTS_KEY"):
        monkeypatch.setenv(variable, f"s3cret-{variable}")
    monkeypatch.setenv("TOKEN", "Bearer abc")
    for source in ({}, {"api_key_variable": "AGENTS_KEY"}, {"api_key_variable": "TOKEN"}):
        reading_of(stand_in.url, **source)
    assert [(sent.get("x-api-key"), sent.get("authorization")) for sent in stand_in.requests] == [
        (None, None),
        ("s3cret-AGENTS_KEY", None),
        (None, "Bearer abc"),
    ]


@pytest.mark.parametrize(("variable", "message"), [("lsv2_s3cret", "is not set"), ("BROKEN", "line break")])
def test_an_unusable_key_stops_before_any_request(stand_in, monkeypatch, variable, message):
    monkeypatch.setenv("BROKEN", "s3cret\nkey")
    with pytest.raises(OversightError, match=message) as error:
        reading_of(stand_in.url, api_key_variable=variable)
    assert "s3cret" not in str(error.value)
    assert stand_in.requests == []


@pytest.mark.parametrize(
    "reply", [(200, "<html>"), (200, ""), (200, {"ok": True}), (200, [1]), (404, ""), (405, ""), (302, "")], ids=str
)
def test_another_kind_of_server_is_named_as_such_and_not_followed(stand_in, reply):
    stand_in.reply = lambda path: reply
    with pytest.raises(OversightError, match="does not answer as a LangGraph Server does"):
        reading_of(stand_in.url)
    assert len(stand_in.requests) == 1


def test_passing_faults_are_retried(stand_in):
    faults, working = [(503, ""), None, (429, "")], one_thread([run(5, False)], {"action": "refund"})
    stand_in.reply = lambda path: faults.pop() if faults and "history" in path else working(path)
    assert reading_of(stand_in.url).records.select("gate", "outcome").rows() == [("refund", "rejected")]
    assert faults == []


def test_a_lasting_fault_fails_the_whole_read(stand_in):
    working = one_thread([])
    stand_in.reply = lambda path: (500, "s3cret") if "history" in path else working(path)
    with pytest.raises(OversightError, match=r"kept failing \(HTTP 500\)\. Check"):
        reading_of(stand_in.url)


def test_a_silent_server_times_out(stand_in, monkeypatch):
    monkeypatch.setattr(server_api, "_TIMEOUT", httpx.Timeout(0.05, connect=5))
    finished = threading.Event()
    stand_in.reply = lambda path: None if finished.wait(30) else (200, [])
    with pytest.raises(OversightError, match="did not answer in time"):
        reading_of(stand_in.url)
    finished.set()


def test_an_unreachable_server_is_named_without_its_password(stand_in):
    with pytest.raises(OversightError, match=r"Cannot reach http://127\.0\.0\.1:\d+: ") as error:
        reading_of(f"http://ana:s3cret@127.0.0.1:{free_port()}")
    assert "s3cret" not in str(error.value)


def test_pages_that_never_advance_end_the_read(stand_in):
    stand_in.reply = lambda path: (200, [{"thread_id": str(number)} for number in range(100)])
    with pytest.raises(OversightError, match="does not answer as a LangGraph Server does"):
        reading_of(stand_in.url)


def test_a_thread_whose_history_is_gone_is_counted_as_lost(stand_in):
    stand_in.reply = pruned = one_thread([run(5, False)])
    assert reading_of(stand_in.url).account.skipped == {"an answer whose pause the server no longer has": 1}
    stand_in.reply = lambda path: (404, "") if "history" in path else pruned(path)
    account = reading_of(stand_in.url).account
    assert (account.rows_lost, account.first_skipped[0].place) == (1, "thread t")


def test_a_thread_that_never_ran_loses_nothing(stand_in):
    stand_in.reply = one_thread([])
    assert reading_of(stand_in.url).account.rows_read == 0


def test_questions_that_share_an_id_keep_their_own_answers(stand_in):
    stand_in.reply = one_thread([run(5, {PAUSE_ID: True}), run(9, {PAUSE_ID: False})], {"action": "notify"})
    records = reading_of(stand_in.url).records
    assert records.select("gate", "position", "outcome").rows() == [("gate", 0, "approved"), ("notify", 1, "rejected")]
