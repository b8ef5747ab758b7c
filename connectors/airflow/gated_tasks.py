"""The tasks that wait for an `ApprovalOperator`, and their runs as actions.

Only that operator holds back what follows it. After any other, the Dag's own code reads the answer and decides.
"""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import Connection, Text, cast, column, select, table

from oversight_health.connectors.accounting import Row
from oversight_health.connectors.airflow.task_tries import APPROVAL_OPERATOR, Task, Try
from oversight_health.connectors.errors import LimitError
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.source_settings import MEGABYTE, Limits

_DAGS = table("serialized_dag", *map(column, ("dag_version_id", "data", "data_compressed")))
_RESULTS = {"success": "ok", "failed": "error", "up_for_retry": "error"}
# The trigger rules that wait for every task before. A refusal skips the gate's next tasks even where the rule would
# pass over a skip. Others, such as a clean-up's or "either of two gates", run by design with no yes.
_AFTER_SUCCESS = (None, "all_success")
_AFTER_GATE = (*_AFTER_SUCCESS, "none_failed", "none_failed_min_one_success")
_HELD_BACK = ("skipped", "upstream_failed")


class Shapes:
    """Each version of a Dag, from the JSON that Airflow keeps of it. Nothing that it names is imported."""

    def __init__(self, connection: Connection, tables: set[str], limits: Limits) -> None:
        self._connection, self._limits, self._has_dags = connection, limits, "serialized_dag" in tables
        self._versions: dict[str | None, dict[str, dict[str, Any]]] = {}

    def held_by(self, gate: Try) -> set[str]:
        """The tasks that do something, and cannot start unless the gate says yes. Empty if that cannot be told."""
        try:
            tasks = self._tasks(gate.dag_version_id)
            waiting = [id for id in _next(tasks[gate.task_id]) if _option(tasks[id], "trigger_rule") in _AFTER_GATE]
            for held in waiting:
                following = (id for id in _next(tasks[held]) if id not in waiting)
                waiting += [id for id in following if _option(tasks[id], "trigger_rule") in _AFTER_SUCCESS]
            return {id for id in waiting if not tasks[id].get("_is_empty") and not _is_gate(tasks[id])}
        except (AttributeError, KeyError, TypeError, ValueError, zlib.error):
            return set()

    def _tasks(self, version: str | None) -> dict[str, dict[str, Any]]:
        if self._has_dags and version not in self._versions:
            self._versions[version] = {}
            statement = select(cast(_DAGS.c.data, Text), _DAGS.c.data_compressed)
            statement = statement.where(cast(_DAGS.c.dag_version_id, Text) == version)
            most = self._limits.blob_mb * MEGABYTE
            for plain, packed in self._connection.execute(statement):
                data = zlib.decompressobj().decompress(packed, most + 1) if packed else plain
                if len(data) > most:
                    raise LimitError(f"The Dag version {version}", "blob_mb", self._limits.blob_mb)
                tasks = (task["__var"] for task in orjson.loads(data)["dag"]["tasks"])
                self._versions[version] = {task["task_id"]: task for task in tasks}
        return self._versions[version]


def gated_runs(run: Sequence[Task], records: Sequence[Mapping[int, Row]], shapes: Shapes) -> list[Row]:
    """The actions of one Dag run. It also sets `executed` in `records`, which holds each task's by their try."""
    gates: dict[str, list[tuple[Task, Mapping[int, Row]]]] = defaultdict(list)
    for task, rows in zip(run, records, strict=True):
        if task[-1].operator == APPROVAL_OPERATOR:
            for id in shapes.held_by(task[-1]):
                gates[id].append((task, rows))
    actions: list[Row] = []
    for task in run:
        # One copy of a mapped gate holds back only the copy with its own number.
        own = [gate for gate in gates[task[0].task_id] if gate[0][0].map_index in (-1, task[0].map_index)]
        actions += _actions(task, own) if own else ()
    return actions


def _actions(task: Task, gates: Sequence[tuple[Task, Mapping[int, Row]]]) -> Iterator[Row]:
    """A row for each try of a task that its `gates` let through or held back."""
    for record in (record for _, rows in gates for record in rows.values()):
        if record["outcome"] in ("rejected", "abandoned") or record.get("on_timeout") == "denied":
            record.setdefault("executed", False)
    for one in task:
        # A task that was only marked as done or failed has never been given to a worker.
        has_run = bool(one.hostname and one.try_number and one.state in ("running", *_RESULTS))
        if one.start_date is None or not (has_run or one.state in _HELD_BACK):
            continue
        covers = [found for gate, rows in gates if (found := _standing(gate, rows, one.start_date))]
        for _, row in covers:
            if row and has_run:
                row["executed"] = True
        # Of several gates in a row, the last stands for them.
        latest, cover = max(covers, key=lambda pair: pair[0], default=(None, None))
        if one.state == "running" or not (has_run or cover):
            continue
        call_id = digest("airflow", one.thread_id, one.task_id, one.map_index)
        yield {
            "action_id": digest(call_id, one.try_number, one.start_date.isoformat()),
            "call_id": call_id,
            "thread_id": one.thread_id,
            "at": one.end_date or one.start_date,
            "tool": one.name,
            "result": _RESULTS[one.state or ""] if has_run else "not_run",
            "record_id": cover and cover["record_id"],
            "approval_unknown": latest is not None and cover is None,
        }


def _standing(gate: Task, rows: Mapping[int, Row], at: datetime) -> tuple[datetime, Row | None] | None:
    """The gate's last try to be settled by then, else its first to have begun: when that was, and its record.

    A start date alone would not do, since a later try can still have the first one's.
    """
    tries = [(one, rows.get(one.try_number)) for one in gate]
    ends = [((row or {}).get("decided_at") or one.end_date, row) for one, row in tries]
    settled = [(end, row) for end, row in ends if end and end <= at]
    begun = ((one.start_date, row) for one, row in tries if one.start_date and one.start_date <= at)
    return settled[-1] if settled else next(begun, None)


def _next(task: Mapping[str, Any]) -> list[str]:
    return list(task.get("downstream_task_ids") or ())


def _option(task: Mapping[str, Any], name: str) -> Any:
    """One of a task's options. A mapped task keeps them in `partial_kwargs`."""
    return task.get(name, task.get("partial_kwargs", {}).get(name))


def _is_gate(task: Mapping[str, Any]) -> bool:
    return str(task.get("_task_module")).endswith(".operators.hitl")
