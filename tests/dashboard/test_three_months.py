"""A real agent and three overlapping monthly exports, through sync, the dashboard and the report."""

import json
from pathlib import Path
from zipfile import ZipFile

import polars as pl
from langgraph.types import Command
from playwright.sync_api import expect

from tests.support.dashboard import log_rows, serving
from tests.support.graphs import ASK, agent, config, decisions, saver_at
from tests.support.pages import figure, go, press, settled, upload, visiting

MONTHS = [
    log_rows(60, start=f"2026-0{month}-02T09:00:07").with_columns(requester=pl.lit("agent")) for month in (3, 4, 5)
]


def test_every_decision_counts_once_and_mistakes_are_taken_back(oversight, chromium, tmp_path):
    march, april, may = MONTHS
    own_request = (
        pl.when(pl.col("request_id") == "2026-04-1").then("approver").otherwise("requester").alias("requester")
    )
    Path("exports").mkdir()
    Path("oversight.toml").write_text("[[sources]]\nlocation = 'exports'\n[[sources]]\nlocation = 'agent.sqlite'")
    with saver_at(str(tmp_path / "agent.sqlite")) as saver:
        graph = agent(saver, [("issue_refund", {"order": "A-1", "amount": 5})])
        for thread in "abc":
            graph.invoke(ASK, config(thread))
        march.write_csv("exports/march.csv")
        assert "holds 63 records" in oversight("sync").stdout
        for thread in "abc":
            graph.invoke(Command(resume=decisions("approve")), config(thread, approver="Ana"))
    pl.concat([march.tail(20), april]).with_columns(own_request).drop("request_id").write_csv("exports/april.csv")
    assert "3 no longer pending" in oversight("sync").stdout

    with serving(tmp_path) as port, visiting(chromium, port, "sources") as page:
        upload(page, {"may.csv": pl.concat([april, may]).write_csv(separator=";").encode()}, "may.csv")
        expect(page.get_by_role("row", name="may.csv 60 59 1")).to_be_visible()
        press(page, "Add to history", "which now holds 183")
        upload(
            page,
            {"test.csv": log_rows(9, ["Tester"], start="2026-04-03T15:21:00").drop("request_id").write_csv().encode()},
            "test.csv",
        )
        press(page, "Add to history", "which now holds 192")
        page.get_by_text("Withdraw an import", exact=True).click()
        page.get_by_label("Your name").first.fill("Dana Weiss")
        press(page, "Withdraw it", "The history now holds 183 records")
        press(page, "Discard", "Withdrawn on")

        page.goto(f"http://127.0.0.1:{port}/controls?period=2026-04")
        settled(page, "approved by the same account")
        oversight("report", "--period", "2026-04", "--output", "april.zip")
        go(page, "Sources")
        expect(page.get_by_text("requester was Ben, now agent")).to_be_visible()
        page.get_by_label("Your name").last.fill("Dana Weiss")
        page.get_by_label("Why").last.fill("The export had a fault.")
        press(page, "The later versions are right", "Reviewed 1 change")
        page.goto(f"http://127.0.0.1:{port}/?period=all")
        settled(page, "Decisions")
        expect(figure(page, "Decisions").first).to_have_text("183")
        expect(page.get_by_text("approved by the same account")).to_have_count(0)

    with ZipFile("april.zip") as pack:
        [period] = json.loads(pack.read("assessment.json"))["periods"]
    assert period["summary"]["decisions"] == 60
    assert "self_approval" in [finding["kind"] for finding in period["findings"]]
    assert oversight("verify", "april.zip").exit_code == 0
