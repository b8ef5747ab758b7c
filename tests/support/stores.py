"""One small queue of refunds, kept in each kind of store that a connector reads."""

import hashlib
import json
import sqlite3
from contextlib import closing
from datetime import timedelta

import polars as pl
import psycopg
from langgraph.types import Interrupt

from oversight_health import Recorder
from oversight_health.connectors.langgraph.saver import read_saver
from oversight_health.connectors.readers import read_source
from oversight_health.connectors.source_settings import ReadSettings, Source
from tests.support.desks import APPROVE, REJECT, LocalDesk, ServerDesk, refunds, thread_of
from tests.support.history import sync_readings
from tests.support.telemetry import START, claude, spans, write_otlp


def thread_id(number):
    return thread_of(f"contract-{number}")


class Store:
    """Has `ask(number)` and `answer(number, outcome, approver)`."""

    shows_pending = True

    def __init__(self, location):
        self.location = location

    def read(self, name="first name"):
        return read_source(Source(location=str(self.location), name=name), ReadSettings())

    def rename(self):
        self.location = self.location.rename(self.location.with_name("renamed"))

    def fingerprint(self):
        # SQLite's readers note their place in the -shm file, which holds no data.
        files = [file for file in self.location.parent.iterdir() if not file.name.endswith("-shm")]
        return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


class Table(Store):
    """An export, saved afresh after each change."""

    def __init__(self, location, save):
        super().__init__(location)
        self.save, self.rows = save, {}

    def ask(self, number):
        self.rows[number] = {
            "id": f"R-{number}",
            "thread_id": thread_id(number),
            "gate": "refund",
            "outcome": "pending",
            "approver": None,
            "requested_at": (START + timedelta(seconds=701 * number)).isoformat(),
            "decided_at": None,
        }
        self._save()

    def answer(self, number, outcome, approver):
        decided_at = (START + timedelta(seconds=701 * number + 47)).isoformat()
        self.rows[number] |= {"outcome": outcome, "approver": approver, "decided_at": decided_at}
        self._save()

    def _save(self):
        rows = list(self.rows.values())
        self.save(pl.DataFrame(rows, schema=dict.fromkeys(rows[0], pl.String)), self.location)


def save_sql(rows, file):
    file.unlink(missing_ok=True)
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(f"CREATE TABLE approvals ({', '.join(f'{column} TEXT' for column in rows.columns)})")
        database.executemany(f"INSERT INTO approvals VALUES ({', '.join('?' * rows.width)})", rows.rows())


def save_events(rows, file):
    events = []
    for row in rows.to_dicts():
        request = {"request_id": row["id"], "thread_id": row["thread_id"]}
        events.append(request | {"event": "approval.requested", "time": row["requested_at"], "gate": row["gate"]})
        if row["decided_at"]:
            event = "approval.granted" if row["outcome"] == "approved" else "approval.denied"
            events.append(request | {"event": event, "time": row["decided_at"], "approver": row["approver"]})
    file.write_text("\n".join(map(json.dumps, events)), encoding="utf-8")


def save_history(rows, file):
    export = Source(location=str(file.with_name("export.csv")))
    rows.write_csv(export.location)
    sync_readings(file, (export, read_source(export, ReadSettings())))


class Telemetry(Store):
    shows_pending = False

    def __init__(self, location):
        super().__init__(location)
        self.items = []

    def ask(self, number):
        pass

    def answer(self, number, outcome, approver):
        said = ("accept", "user_temporary") if outcome == "approved" else ("reject", "user_reject")
        shared = {"session.id": thread_id(number), "user.email": approver, "tool_name": "refund"}
        start, call = 701 * number, f"call-{number}"
        self.items += [claude(start + 47, call, *said, **shared), *spans(start, start + 47, call, *said, **shared)]
        write_otlp(self.location, self.items)


class Adk(Store):
    """The tables and events that fixtures/adk/make.py has ADK write, cut down to what is read."""

    def __init__(self, location):
        super().__init__(location)
        for name in ("sessions", "app_states", "user_states"):
            self._run(f"CREATE TABLE {name} (state TEXT)")
        json_type = "JSONB" if isinstance(location, str) else "TEXT"
        self._run(f"CREATE TABLE events (id TEXT, user_id TEXT, session_id TEXT, event_data {json_type})")

    def ask(self, number):
        call = {"args": {"originalFunctionCall": {"id": f"call-{number}", "name": "refund", "args": {}}}}
        self._add(number, 0, "desk", "function_call", call)

    def answer(self, number, outcome, approver):
        answer = {"response": {"confirmed": outcome == "approved", "payload": {"approver": approver}}}
        self._add(number, 47, "user", "function_response", answer)

    def _add(self, number, seconds, author, kind, function):
        part = {kind: function | {"id": f"adk-{number}", "name": "adk_request_confirmation"}}
        event = {
            "author": author,
            "timestamp": START.timestamp() + 701 * number + seconds,
            "content": {"parts": [part]},
        }
        self._run(f"INSERT INTO events VALUES ('{kind}-{number}', 'uma', '{thread_id(number)}', '{json.dumps(event)}')")

    def _run(self, statement):
        with closing(sqlite3.connect(self.location)) as database, database:
            database.execute(statement)


class Recorded(Store):
    def ask(self, number):
        Recorder(self.location).requested(*self._pause(number))

    def answer(self, number, outcome, approver):
        Recorder(self.location).resume(*self._pause(number), outcome == "approved", approver=approver)

    def _pause(self, number):
        return {"configurable": {"thread_id": thread_id(number)}}, Interrupt({"action": "refund"}, f"{number:032}")


class Agent(Store):
    """A middleware agent. Its store is in use, so only the source's name can change."""

    def __init__(self, location, saver=None):
        super().__init__(location)
        self.saver, self.waiting = saver, {}

    def desk(self, name):
        return LocalDesk(name, self.saver)

    def ask(self, number):
        desk = self.desk(f"contract-{number}")
        self.waiting[number] = desk, desk.start("batched", refunds(10 + number))[0]

    def answer(self, number, outcome, approver):
        desk, pause = self.waiting[number]
        desk.answer(pause, {"decisions": [APPROVE if outcome == "approved" else REJECT]}, approver)

    def rename(self):
        pass


class PostgresAgent(Agent):
    def fingerprint(self):
        with psycopg.connect(self.location) as database:
            tables = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
            return {name: set(database.execute(f"SELECT t::text FROM {name} AS t")) for (name,) in tables}


class PostgresAdk(Adk):
    fingerprint, rename = PostgresAgent.fingerprint, Agent.rename

    def _run(self, statement):
        with psycopg.connect(self.location) as database:
            database.execute(statement)


class ServerAgent(Agent):
    def desk(self, name):
        return ServerDesk(name, self.location)

    def fingerprint(self):
        with self.desk("auditor").client("auditor") as client:
            threads = [desk.thread_id for desk, _ in self.waiting.values()]
            return [(client.threads.get_history(thread), client.runs.list(thread)) for thread in threads]


class SaverAgent(Agent):
    def read(self, name="first name"):
        return read_saver(self.saver, Source(location="saver", name=name), ReadSettings())

    def fingerprint(self):
        return list(self.saver.list(None))
