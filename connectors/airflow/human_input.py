"""The requests of Airflow's human-in-the-loop operators, one record for each try that asked."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Connection

from oversight_health.connectors.accounting import Row, Skips, actions_of, fields_taken, quoted, reading_of, with_gaps
from oversight_health.connectors.airflow.gated_tasks import Shapes, gated_runs
from oversight_health.connectors.airflow.task_tries import APPROVAL_OPERATOR, Detail, Task, Try, dag_runs
from oversight_health.connectors.errors import NoApprovalsError
from oversight_health.connectors.identity.digests import digest
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.logs.headings import roles_of
from oversight_health.connectors.reading import Reading
from oversight_health.connectors.record import Outcome
from oversight_health.connectors.source_settings import Progress, ReadSettings, Source
from oversight_health.connectors.vocabulary import Vocabulary

_TABLES = {"hitl_detail", "task_instance", "task_instance_history", "dag_run"}
_ENDED = ("success", "failed", "skipped", "removed", "upstream_failed", "up_for_retry")
_BLANK: tuple[object, ...] = (None, "", [], {})


def is_airflow(tables: set[str]) -> bool:
    return tables >= _TABLES


def read_airflow(
    connection: Connection, tables: set[str], source: Source, settings: ReadSettings, progress: Progress
) -> Reading:
    """A row of the account is a try that asked, or a copy of its request."""
    name, skips = source_name(source), Skips()
    progress(f"Reading the requests in {name}")
    runs = dag_runs(connection, tables, settings.limits, skips)
    asked = [(one, one.detail) for run in runs for task in run for one in task if one.detail]
    fields = sorted({field for one, detail in asked for field in _fields(one, detail)})
    columns = fields_taken(fields, {"approver": "responded_by.name"}, source, "an Airflow database") if asked else {}
    requests, shapes = _Requests(source, columns), Shapes(connection, tables, settings.limits)
    rows, actions = [], []
    for run in runs:
        records = [requests.of(task) for task in run]
        actions += gated_runs(run, records, shapes)
        rows += [row for of_task in records for row in of_task.values()]
    if not rows:
        raise NoApprovalsError(
            f"{name} is an Airflow database with no readable request to a person. Put an ApprovalOperator before the "
            "tasks that need one, or check that it is the right database.",
            "location",
        )
    return reading_of(
        rows,
        source,
        "table",
        skips,
        with_gaps(actions_of(actions, source), "airflow"),
        columns=columns,
        fields=tuple(fields),
        unknown_answers=dict(requests.unknown),
        warnings=requests.warnings(),
    )


class _Requests:
    def __init__(self, source: Source, columns: Mapping[str, str]) -> None:
        self._vocabulary, self._columns = Vocabulary(source.outcomes), columns
        self._finds_comments = "comment" not in source.columns
        self.unknown = Counter[str]()
        self._doubtful: dict[str, list[str]] = {}

    def of(self, task: Task) -> dict[int, Row]:
        """A task's records, by the number of their try."""
        rows = {}
        for before, one in zip([None, *task], task, strict=False):
            shared = {"thread_id": one.thread_id, "gate": one.name}
            id = ("airflow", one.dag_id, one.run_id, one.task_id, one.map_index, one.try_number)
            if one.detail:
                # A run that is deleted and started again has the same name. Only the time tells the two apart.
                record_id = digest(*id, one.detail.created_at.isoformat())
                rows[one.try_number] = shared | {"record_id": record_id} | self._request(one, one.detail, before)
            elif one.operator == APPROVAL_OPERATOR and one.state == "success" and one.end_date and not one.hostname:
                # It was marked as done before it could ask.
                ended = {"record_id": digest(*id, one.end_date.isoformat()), "decided_at": one.end_date}
                rows[one.try_number] = shared | ended | {"outcome": "bypassed"}
        return rows

    def warnings(self) -> tuple[str, ...]:
        if not self._doubtful:
            return ()
        options = list(dict.fromkeys(option for options in self._doubtful.values() for option in options))
        return (
            f"the options of {quoted(list(self._doubtful), 5)} do not read as yes and no, so those count as questions, "
            f"not approvals. Sort {quoted(options, 10)} in its [[sources]] entry in oversight.toml, with responded for "
            "the answers to a question: outcomes = { approved = [], rejected = [], responded = [] }.",
        )

    def _request(self, one: Try, detail: Detail, before: Try | None) -> Row:
        """The record of one try's request. `before` is the task's previous try."""
        # A later try keeps the first one's `created_at`, and in Airflow 3.1 sometimes its `start_date` too.
        asked_at = max(filter(None, [detail.created_at, one.start_date, before.end_date if before else None]))
        ended_at = one.end_date if one.state in _ENDED else None
        is_approval = self._is_approval(one, detail)
        form, fields = _form(detail), _fields(one, detail)
        remarks = [key for key in form if self._is_comment(key)]
        proposed = {key: value for key, value in form.items() if key not in remarks}
        copy = {"map_index": one.map_index} if one.map_index >= 0 else {}
        row = {
            "channel": "approval" if is_approval else "help",
            "requester": fields.get(self._columns.get("requester", "")),
            "requested_at": asked_at,
            "wait_is_upper_bound": asked_at > detail.created_at,
            "shown": "\n\n".join(filter(None, [detail.subject, detail.body, _json(proposed) if proposed else ""])),
            "parameters": _json({"subject": detail.subject, "body": detail.body} | copy | proposed),
        }
        # Airflow takes an answer to a task that has already ended, and does nothing with it.
        if not detail.responded_at or (ended_at and detail.responded_at > ended_at):
            return row | _unanswered(one, asked_at, ended_at)
        row["decided_at"] = detail.responded_at
        chosen = detail.chosen_options or []
        outcome = self._outcome(chosen) if is_approval else "responded"
        if detail.responded_by is None:
            on_timeout = "denied" if outcome == "rejected" else "default_applied"
            return row | {"outcome": "expired", "automatic": True, "on_timeout": on_timeout}
        if outcome == "unknown":
            self.unknown.update(option for option in chosen if not self._meaning(option))
        sent = detail.params_input or {}
        # Filling in a blank is what the form asks for, and changes nothing that was proposed.
        is_edited = any(value not in _BLANK and _differ(value, sent.get(key, value)) for key, value in proposed.items())
        comments = (
            fields.get(field) for field in (self._columns.get("comment", ""), *map("params.{}".format, remarks))
        )
        return row | {
            "outcome": "edited" if outcome == "approved" and is_edited else outcome,
            "approver": fields.get(self._columns.get("approver", "")),
            "comment": next(filter(None, comments), None),
        }

    def _is_comment(self, key: str) -> bool:
        is_usual = self._finds_comments and not roles_of(key).keys().isdisjoint({"comment", "reason"})
        return is_usual or self._columns.get("comment") == f"params.{key}"

    def _meaning(self, option: str) -> Outcome | None:
        """An option's outcome. 1 and 0 have none: as options they are more often a number to choose than yes and no."""
        is_number = option.strip().isdecimal() and not self._vocabulary.is_own(option)
        return None if is_number else self._vocabulary.outcome_of(option)

    def _is_approval(self, one: Try, detail: Detail) -> bool:
        """Whether a person could say yes or no, and not only fill in a form or pick from a list."""
        sides = {"approved", "rejected"} & set(map(self._meaning, detail.options))
        is_choice = len(detail.options) > 1 and not detail.multiple
        if len(sides) == 2 or (is_choice and ("approved" in sides or (sides and len(detail.options) == 2))):
            return True
        if is_choice and not any(map(self._vocabulary.is_own, detail.options)):
            self._doubtful.setdefault(one.name, detail.options)
        return False

    def _outcome(self, chosen: Sequence[str]) -> Outcome:
        """The outcome of the chosen options. Beside a yes or a no, one such as "Notify the owner" changes nothing."""
        meanings = {meaning for option in chosen if (meaning := self._meaning(option))}
        # An option such as "Needs review" is an answer, though as a status it would say that none was given.
        meanings = {meaning if meaning != "pending" else "responded" for meaning in meanings}
        return meanings.pop() if len(meanings) == 1 else "unknown"


def _unanswered(one: Try, asked_at: datetime, ended_at: datetime | None) -> Row:
    if ended_at is None:
        return {"outcome": "pending"}
    if one.state == "success":
        return {"outcome": "bypassed", "decided_at": ended_at}
    # Only its timeout schedules a task again with no answer. One that is cleared or marked failed never wakes.
    if one.scheduled_dttm and one.scheduled_dttm > asked_at:
        return {"outcome": "expired", "automatic": True, "on_timeout": "denied", "decided_at": one.scheduled_dttm}
    return {"outcome": "abandoned", "decided_at": ended_at}


def _form(detail: Detail) -> dict[str, Any]:
    """The values that the form started with. From Airflow 3.1.3, each is wrapped up with its schema."""
    return {
        key: param.get("value") if isinstance(param, dict) and {"schema", "description"} <= param.keys() else param
        for key, param in detail.params.items()
    }


def _fields(one: Try, detail: Detail) -> dict[str, str | None]:
    """What a `columns` setting can name."""
    user, values = detail.responded_by, _form(detail) | (detail.params_input or {})
    return {
        "responded_by.name": (user.name or user.id) if user else None,
        "responded_by.id": user.id if user else None,
        "triggering_user_name": one.triggering_user_name,
    } | {f"params.{key}": None if value in _BLANK else str(value) for key, value in values.items()}


def _differ(proposed: object, sent: object) -> bool:
    """Whether a value was changed. A form may send a number back as text, and text with other line endings."""
    return proposed != sent and str(proposed).split() != str(sent).split()


def _json(value: Mapping[str, Any]) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
