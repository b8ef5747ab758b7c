"""Write the sample data again: `python -m oversight_health.sample_data.generator [FOLDER]`."""

import json
import random
import sys
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from oversight_health.evidence.spot_checks.check_entries import SAMPLE_FILE
from oversight_health.sample_data.generator.agent import write_checkpoints
from oversight_health.sample_data.generator.company import JONAS, JONAS_MOVES_ON, STAFF, Store
from oversight_health.sample_data.generator.it_threads import it_threads
from oversight_health.sample_data.generator.simulation import Request
from oversight_health.sample_data.generator.spot_checking import finished_checks
from oversight_health.sample_data.generator.story import six_months

SEED = 2026


def write_sample(folder: Path) -> None:
    requests = six_months(SEED)
    threads = it_threads([request for request in requests if request.gate.store == "it-agent"], SEED)

    def kept_in(store: Store) -> list[Request]:
        return [request for request in requests if request.gate.store == store]

    _log(kept_in("support-desk")).write_csv(folder / "support-desk.csv", datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ")
    _log(kept_in("back-office")).write_parquet(folder / "back-office.parquet")
    _roster().write_csv(folder / "roster.csv")
    # LangGraph draws its ids from the shared generator.
    random.seed(SEED)
    write_checkpoints(threads, folder / "it-agent.sqlite")
    settings = folder / "oversight.toml"
    settings.write_bytes((Path(__file__).parents[1] / settings.name).read_bytes())
    asked = [*requests, *(thread.request for thread in threads if thread.request)]
    (folder / SAMPLE_FILE).write_text(finished_checks(settings, asked).model_dump_json() + "\n", encoding="utf-8")


def _log(requests: Sequence[Request]) -> pl.DataFrame:
    rows = [
        {
            "record_id": f"{request.gate.store}-{number:04}",
            "request_id": request.request_id,
            "thread_id": request.thread_id,
            "gate": request.gate.name,
            "channel": request.channel,
            "outcome": request.outcome,
            "automatic": request.outcome == "expired",
            "approver": request.approver,
            "requester": request.requester,
            "requested_at": request.requested_at,
            "opened_at": request.opened_at,
            "decided_at": request.decided_at,
            "shown": request.proposal.text,
            "parameters": json.dumps(request.proposal.arguments),
            "policy_reason": request.proposal.policy_reason,
            "comment": request.comment,
            "on_timeout": request.on_timeout,
            "executed": request.executed,
            "planted": request.planted,
        }
        for number, request in enumerate(requests, 1)
    ]
    return pl.DataFrame(rows, infer_schema_length=None)


def _roster() -> pl.DataFrame:
    rows = [
        (name, role, team, capacity, None, JONAS_MOVES_ON if name == JONAS else None)
        for name, (team, capacity, roles) in STAFF.items()
        for role in roles
    ]
    return pl.DataFrame(rows, ["approver", "role", "team", "capacity", "valid_from", "valid_to"], orient="row")


if __name__ == "__main__":
    write_sample(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1])
