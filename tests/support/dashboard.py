"""The dashboard for tests: drawn in this process, or served by the real command."""

import json
import os
import re
import subprocess
import time
from contextlib import contextmanager
from datetime import datetime, timedelta
from html.parser import HTMLParser
from http.client import HTTPConnection
from io import BytesIO
from types import SimpleNamespace

import polars as pl
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from openpyxl import Workbook
from streamlit.testing.v1 import AppTest
from streamlit.util import calc_hash

from oversight_health.dashboard.navigation import PAGE_OF
from oversight_health.dashboard.server.guard import SECRET
from oversight_health.dashboard.state.dataset import Launch, Served
from tests.support.command import OVERSIGHT
from tests.support.postgres import free_port

PAGES = [screen.path for screen in PAGE_OF]
PATIENCE_SECONDS = 300
# The link that each dashboard printed, by port.
LINKS = {}


def log_rows(count=240, approvers=("Ana", "Ben", "Cai"), gates=("refund", "deploy"), start="2026-03-02T09:00:07"):
    """Decisions over a month, one in seven of them a rejection, each on screen for 40 seconds."""
    rows = []
    for number in range(count):
        decided = datetime.fromisoformat(start) + timedelta(days=number % 26, seconds=number * 13)
        rows.append(
            {
                "request_id": f"{start[:7]}-{number}",
                "gate": gates[number % len(gates)],
                "approver": approvers[number % len(approvers)],
                "outcome": "approved" if number % 7 else "rejected",
                "requested_at": f"{decided - timedelta(seconds=600):%Y-%m-%dT%H:%M:%SZ}",
                "opened_at": f"{decided - timedelta(seconds=40):%Y-%m-%dT%H:%M:%SZ}",
                "decided_at": f"{decided:%Y-%m-%dT%H:%M:%SZ}",
            }
        )
    return pl.DataFrame(rows)


def untidy_export(month=3, encoding="cp1252"):
    """As a spreadsheet saves it in Germany: a title, semicolons, cp1252, dates that read either way, and own words.

    It has 120 decisions, of which 20 are refusals, and a row with no date.
    """
    lines = ["Freigaben für den Monat;;;;", ";;;;", "Ticket;Action;Reviewer;Decision;Decided at"]
    for number in range(120):
        when = f"{number % 12 + 1:02d}/{month:02d}/2026 09:{number // 12:02d}:{number % 50 + 1:02d}"
        answer = "zurück an Absender" if number % 6 == 0 else "Approved"
        lines.append(f"T{month}-{number};refund;{('Jörg', 'Zoë', 'Ana')[number // 40]};{answer};{when}")
    return "\r\n".join([*lines, ";;;;", "T-lost;refund;Ana;Approved;"]).encode(encoding)


def checkpointer_in_use(folder):
    """The two files of a running agent's database, by name. It has 30 approvals, and 20 are only in the -wal file."""

    def refund(state):
        return {"answer": interrupt({"action": "refund", "order": state["order"]})}

    graph = StateGraph(dict).add_node(refund).add_edge(START, "refund")
    with SqliteSaver.from_conn_string(str(folder / "agent.sqlite")) as saver:
        saver.conn.execute("PRAGMA wal_autocheckpoint = 0")
        agent = graph.compile(saver)
        for order in range(30):
            for given in ({"order": order}, Command(resume="approve")):
                agent.invoke(given, {"configurable": {"thread_id": str(order)}})
            if order == 9:
                saver.conn.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return {name: (folder / name).read_bytes() for name in ("agent.sqlite", "agent.sqlite-wal")}


def workbook(**sheets):
    book = Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in (rows.columns, *rows.rows()):
            sheet.append(row)
    book.save(file := BytesIO())
    return file.getvalue()


class _Words(HTMLParser):
    def __init__(self):
        super().__init__()
        self.words = []

    def handle_data(self, data):
        if self.lasttag not in ("style", "script"):
            self.words += data.split()


def _script(served, request, role):
    from contextlib import nullcontext
    from unittest.mock import patch

    from oversight_health.analytics.audiences.audience import AccessSettings
    from oversight_health.dashboard.frame import main

    with (
        patch("streamlit.runtime.context._get_client_context", return_value=request),
        patch.object(AccessSettings, "role_of", return_value=(role, frozenset())) if role else nullcontext(),
    ):
        main(served)


class Tab:
    """One visitor's session, without a browser."""

    def __init__(self, served, user=None, headers=(), has_secret=True, role="reviewer"):
        """With `role` None, a shared dashboard's settings decide it."""
        request = SimpleNamespace(cookies={"oversight": SECRET} if has_secret else {}, headers=headers)
        self.app = AppTest.from_function(_script, args=(served, request, role), default_timeout=PATIENCE_SECONDS)
        self.app.user = {"name": user} if user else {}
        self.run()

    @classmethod
    def on(cls, *locations, user=None, **options):
        return cls(Served(Launch(tuple(map(str, locations)), **options)), user)

    def open(self, page="", **query):
        # AppTest can only switch to pages that are files.
        self.app._page_hash = calc_hash(page or "overview")
        self.app.query_params = query
        return self.run()

    def run(self):
        self.app.run()
        assert not self.app.exception, "\n".join([self.app.exception[0].message, *self.app.exception[0].stack_trace])
        return self

    def widget(self, kind, label):
        return next(widget for widget in getattr(self.app, kind) if widget.label == label)

    def has(self, kind, label):
        return any(widget.label == label for widget in getattr(self.app, kind))

    def set(self, kind, label, value):
        self.widget(kind, label).set_value(value)
        return self

    def press(self, label):
        self.widget("button", label).click()
        return self.run()

    def upload(self, name, content, label="Upload a file"):
        self.widget("file_uploader", label).upload(name, content)
        return self.run()

    @property
    def html(self):
        return " ".join(element.proto.body for element in self.app.get("html"))

    @property
    def text(self):
        parser = _Words()
        parser.feed(self.html)
        return " ".join(parser.words)

    @property
    def charts(self):
        return [json.loads(chart.proto.spec) for chart in self.app.get("plotly_chart")]


def owners_cookie(port):
    return {"Cookie": f"oversight-{port}={LINKS[port].partition('=')[2]}"}


def response_to(port, path="/", headers=None):
    connection = HTTPConnection("127.0.0.1", port, timeout=PATIENCE_SECONDS)
    try:
        connection.request("GET", path, headers=headers or {})
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


@contextmanager
def serving(folder, *arguments):
    """Run `oversight dashboard` in a folder, and yield its port. It must print no traceback."""
    port, log = free_port(), folder.with_name(f"{folder.name}-dashboard.log")
    command = [*OVERSIGHT, "dashboard", *map(str, arguments), "--port", str(port)]
    with log.open("wb") as output:
        process = subprocess.Popen(
            command, cwd=folder, stdout=output, stderr=output, env=os.environ | {"PYTHONUNBUFFERED": "1"}
        )
    try:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (link := re.search(r"The dashboard is at (\S+)\n", said := log.read_text(encoding="utf-8"))):
            assert process.poll() is None, said
            assert time.monotonic() < deadline, said
            time.sleep(0.1)
        LINKS[port] = link[1]
        yield port
        assert "Traceback" not in log.read_text(encoding="utf-8"), log.read_text(encoding="utf-8")
    finally:
        process.terminate()
        process.wait(PATIENCE_SECONDS)
