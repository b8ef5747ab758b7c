"""The tries of each task in the Dag runs that asked a person, with the request that each try made."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Json, ValidationError
from sqlalchemy import Connection, Row, Text, cast, column, func, null, or_, select, table, tuple_

from oversight_health.connectors.accounting import Skips
from oversight_health.connectors.errors import LimitError
from oversight_health.connectors.reading import DUPLICATE
from oversight_health.connectors.source_settings import MEGABYTE, Limits

APPROVAL_OPERATOR = "ApprovalOperator"
OVERWRITTEN = "an earlier try's request, which Airflow 3.1 overwrites (upgrade Airflow, or sync more often)"

# SQLite holds UTC with no zone.
_Time = Annotated[datetime, AfterValidator(lambda time: time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC))]


class _User(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str | None = None
    name: str | None = None


class Detail(BaseModel):
    """A row of `hitl_detail`. A task has one, which every later try uses again with its first text and time."""

    subject: str
    body: str | None
    options: Json[list[str]]
    multiple: bool | None
    params: Json[dict[str, Any]]
    created_at: _Time
    responded_at: _Time | None
    responded_by: Json[_User | None] | None
    chosen_options: Json[list[str] | None] | None
    params_input: Json[dict[str, Any] | None] | None


class Try(BaseModel):
    dag_id: str
    run_id: str
    task_id: str
    map_index: int
    try_number: int
    operator: str | None
    state: str | None
    hostname: str | None
    start_date: _Time | None
    scheduled_dttm: _Time | None
    end_date: _Time | None
    dag_version_id: str | None
    triggering_user_name: str | None
    detail: Detail | None = None
    is_lost: bool = False
    """It made a request that cannot be read."""

    @property
    def name(self) -> str:
        return f"{self.dag_id}.{self.task_id}"

    @property
    def thread_id(self) -> str:
        return f"{self.dag_id}/{self.run_id}"

    @property
    def place(self) -> str:
        return f"run {self.thread_id} task {self.task_id} try {self.try_number}"


Task = list[Try]
"""One task of one Dag run, or one copy of a mapped task: its tries in order."""

_AS_TEXT = ("options", "params", "responded_by", "chosen_options", "params_input", "dag_version_id")
_OF_TASK = [name for name in Try.model_fields if name not in ("triggering_user_name", "detail", "is_lost")]
_RUN = ("dag_id", "run_id")

_DAG_RUNS = table("dag_run", *map(column, (*_RUN, "triggering_user_name")))
_LATEST, _EARLIER = (
    (table(tasks, *map(column, (id, *_OF_TASK))), id, table(details, *map(column, (key, *Detail.model_fields))), key)
    for tasks, id, details, key in (
        ("task_instance", "id", "hitl_detail", "ti_id"),
        ("task_instance_history", "task_instance_id", "hitl_detail_history", "ti_history_id"),
    )
)


def dag_runs(connection: Connection, tables: set[str], limits: Limits, skips: Skips) -> list[list[Task]]:
    """The tasks of each run in which one asked, or would have. Every request that is left out is counted in `skips`."""
    earlier: dict[tuple[str, str, str, int], Task] = defaultdict(list)
    for one in _tries(connection, tables, limits, skips, is_latest=False):
        earlier[one.dag_id, one.run_id, one.task_id, one.map_index].append(one)
    runs: dict[str, list[Task]] = defaultdict(list)
    for latest in _tries(connection, tables, limits, skips, is_latest=True):
        task = _task(earlier[latest.dag_id, latest.run_id, latest.task_id, latest.map_index], latest, skips)
        runs[latest.thread_id].append(task)
    return list(runs.values())


def _tries(connection: Connection, tables: set[str], limits: Limits, skips: Skips, *, is_latest: bool) -> Iterator[Try]:
    """Every task's latest try, or else its earlier ones, in the Dag runs that have a gate."""
    latest, _, requests, _ = _LATEST
    is_gate = or_(latest.c.id.in_(select(requests.c.ti_id)), latest.c.operator == APPROVAL_OPERATOR)
    asking = select(*latest.c[_RUN]).where(is_gate).correlate(None)

    tasks, id, details, key = _LATEST if is_latest else _EARLIER
    has_details = details.name in tables
    wanted = [*tasks.c[tuple(_OF_TASK)], _DAG_RUNS.c.triggering_user_name]
    wanted += [details.c[name] if has_details else null().label(name) for name in Detail.model_fields]
    joined = tasks.outerjoin(_DAG_RUNS, tuple_(*tasks.c[_RUN]) == tuple_(*_DAG_RUNS.c[_RUN]))
    statement = (
        select(*(cast(one, Text).label(one.name) if one.name in _AS_TEXT else one for one in wanted))
        .select_from(joined.outerjoin(details, details.c[key] == tasks.c[id]) if has_details else joined)
        .where(tuple_(*tasks.c[_RUN]).in_(asking))
        .order_by(*tasks.c[(*_RUN, "task_id", "map_index", "try_number")])
    )
    seen = 0
    for row in connection.execute(statement, execution_options={"stream_results": True}):
        seen += row.subject is not None
        yield from _parsed(row, limits, skips)
    if has_details:
        stored = connection.execute(select(func.count()).select_from(details)).scalar_one()
        skips.add("a request whose task is missing", count=max(stored - seen, 0))


def _parsed(row: Row[*tuple[Any, ...]], limits: Limits, skips: Skips) -> Iterator[Try]:
    place, fields = f"run {row.dag_id}/{row.run_id} task {row.task_id} try {row.try_number}", row._asdict()
    if sum(len(value) for value in row if isinstance(value, str)) > limits.blob_mb * MEGABYTE:
        raise LimitError(f"The request of {place}", "blob_mb", limits.blob_mb)
    one = None
    try:
        one = Try.model_validate(fields)
        one.detail = None if row.subject is None else Detail.model_validate(fields)
    except ValidationError as error:
        skips.add(f"{error.errors()[0]['loc'][0]} is not as Airflow writes it", [place])
        if one:
            one.is_lost = True
    if one:
        yield one


def _task(earlier: Task, latest: Try, skips: Skips) -> Task:
    """A task's tries, each request given to the try that made it.

    A task that is cleared keeps its try's number until it starts again, and that try's answer until it asks.
    """
    tries = {one.try_number: one for one in (latest, *earlier)}
    task = sorted(tries.values(), key=lambda one: one.try_number)
    if detail := latest.detail:
        # Airflow 3.1 has no copy for the earlier try, so the row is that try's only record.
        owners = (
            one for one in earlier if detail.responded_at and one.end_date and detail.responded_at <= one.end_date
        )
        owner = next(owners, tries[latest.try_number])
        if owner is not latest:
            skips.add(DUPLICATE, count=owner.detail is not None)
            owner.detail, latest.detail = owner.detail or detail, None
    _mark_overwritten(task, latest, skips)
    answered = set()
    for one in task:
        if one.detail and one.detail.responded_at in answered:
            skips.add(DUPLICATE)
            one.detail = None
        elif one.detail and one.detail.responded_at:
            answered.add(one.detail.responded_at)
    return task


def _mark_overwritten(task: Task, latest: Try, skips: Skips) -> None:
    """Count the earlier tries whose request Airflow 3.1 overwrote. From 3.2, each keeps a copy."""
    first_asked = next((one.detail.created_at for one in task if one.detail), None)
    for one in task:
        is_empty = one is not latest and not (one.detail or one.is_lost)
        if is_empty and first_asked and one.end_date and one.end_date >= first_asked:
            one.is_lost = True
            skips.add(OVERWRITTEN, [one.place])
