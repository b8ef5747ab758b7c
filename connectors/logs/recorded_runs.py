"""The recorder's `ran` lines as actions."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from oversight_health.connectors.accounting import Row
from oversight_health.connectors.identity.digests import digest, parameters_digest
from oversight_health.connectors.langgraph.fields import as_json

if TYPE_CHECKING:
    from oversight_health.connectors.logs.recorded import Run


def id_of_run(run: "Run") -> str:
    """The same for every copy of its line."""
    return digest("recorder", run.thread_id, run.run_id or (run.at.timestamp(), run.tool, _arguments(run)))


def _arguments(run: "Run") -> str | None:
    return None if run.arguments is None else as_json(run.arguments)


def recorded_runs(runs: Sequence[tuple["Run", Row | None]], records: Sequence[Row]) -> Iterator[Row]:
    """Each run comes with the record of its request, if that is in the log."""
    tools = {run.tool for run, _ in runs}
    honoured = {record["record_id"] for run, record in runs if record and record["gate"] == run.tool}
    for run, record in runs:
        arguments = _arguments(run)
        # A request that does not name the tool, such as one for a whole plan, can cover several calls of it.
        details = arguments and parameters_digest(arguments) if record and record["gate"] != run.tool else None
        row: Row = {
            "action_id": id_of_run(run),
            "call_id": run.interrupt_id and digest("recorder", run.thread_id, run.interrupt_id, run.tool, details),
            "thread_id": run.thread_id,
            "at": run.at,
            "tool": run.tool,
            "arguments": arguments,
            "result": run.result,
            "pause_id": run.interrupt_id,
        }
        if record is None:
            # A log that holds nothing but runs leaves every request to some other file.
            yield row | {"approval_unknown": bool(run.interrupt_id) and not records}
            continue
        # A gate that is no tool's name, such as a node's, has nothing to compare.
        is_swapped = record["gate"] in tools and record["record_id"] not in honoured
        is_changed = is_swapped or _has_other_arguments(record, run.tool, arguments)
        before = {"approved_tool": record["gate"], "approved_arguments": record["parameters"]} if is_changed else {}
        yield (
            row | before | {"record_id": record["record_id"], "position": record["position"], "is_changed": is_changed}
        )


def _has_other_arguments(record: Row, tool: str, arguments: str | None) -> bool | None:
    """A record holds the arguments from before an edit."""
    if record["outcome"] == "approved" and record["gate"] == tool and record["parameters"] and arguments:
        return parameters_digest(record["parameters"]) != parameters_digest(arguments)
    return None
