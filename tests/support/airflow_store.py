"""The contract's queue of refunds, in Airflow's tables."""

import json
from dataclasses import replace
from datetime import timedelta

import polars as pl

from tests.support.stores import Adk, PostgresAdk, Store, thread_id
from tests.support.telemetry import START


class Airflow(Adk):
    """The tables that fixtures/airflow/make.py has Airflow write, cut down to what is read."""

    def __init__(self, location):
        Store.__init__(self, location)
        lists, time = ("JSON", "TIMESTAMPTZ") if isinstance(location, str) else ("TEXT", "TEXT")
        task = (
            "dag_id TEXT, run_id TEXT, task_id TEXT, map_index INT, try_number INT, operator TEXT, state TEXT, "
            f"hostname TEXT, start_date {time}, scheduled_dttm {time}, end_date {time}, dag_version_id TEXT"
        )
        self._run(f"CREATE TABLE task_instance (id TEXT, {task})")
        self._run(f"CREATE TABLE task_instance_history (task_instance_id TEXT, {task})")
        self._run("CREATE TABLE dag_run (dag_id TEXT, run_id TEXT, triggering_user_name TEXT)")
        self._run(
            f"CREATE TABLE hitl_detail (ti_id TEXT, subject TEXT, options {lists}, params {lists}, created_at {time}, "
            f"body TEXT, multiple BOOL, responded_at {time}, responded_by {lists}, chosen_options {lists}, "
            f"params_input {lists})"
        )

    def read(self, name="first name"):
        """Airflow's gates and threads start with the Dag's id, which the other stores have no place for."""
        reading = super().read(name)
        names = pl.col("gate", "thread_id").str.replace("^desk.", "")
        return replace(reading, records=reading.records.with_columns(names))

    def ask(self, number):
        self._run(
            "INSERT INTO task_instance (id, dag_id, run_id, task_id, map_index, try_number) "
            f"VALUES ('{number}', 'desk', '{thread_id(number)}', 'refund', -1, 1)"
        )
        self._run(
            "INSERT INTO hitl_detail (ti_id, subject, options, params, created_at) VALUES "
            f"""('{number}', 'Refund?', '["Approve", "Reject"]', '{{}}', '{START + timedelta(seconds=701 * number)}')"""
        )

    def answer(self, number, outcome, approver):
        chosen, user = ["Approve" if outcome == "approved" else "Reject"], {"id": "7", "name": approver}
        self._run(
            f"UPDATE hitl_detail SET chosen_options = '{json.dumps(chosen)}', responded_by = '{json.dumps(user)}', "
            f"responded_at = '{START + timedelta(seconds=701 * number + 47)}' WHERE ti_id = '{number}'"
        )


class PostgresAirflow(Airflow, PostgresAdk):
    pass
