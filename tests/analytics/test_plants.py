import json
import random

import polars as pl
import pytest

from oversight_health.analytics.intervals import wilson_high, wilson_low
from oversight_health.analytics.plants.catches import CatchRate, plants_needed
from oversight_health.analytics.plants.suggestions import planting_plans
from oversight_health.analytics.presentation.plant_tables import catch_sentence
from oversight_health.recorder import PlantAnswered, Recorder
from tests.support.desks import LocalDesk
from tests.support.graphs import saver_at
from tests.support.records import at, records_of
from tests.support.teams import assessment_of, month_of, verdict_of


def plant(outcome, day="2026-04-02", **fields):
    return {"planted": True, "outcome": outcome, "approver": "ana", "decided_at": at(day)} | fields


def test_the_catch_rate_counts_only_peoples_answers_by_gate_and_month():
    rows = [
        *map(plant, ["rejected", "edited", "responded", "approved", "unknown", "expired"]),
        plant("rejected", automatic=True),
        plant("rejected", comment="Timed out"),
        plant("approved", gate="wire"),
        plant("rejected", "2026-06-02"),
    ]
    assessment = assessment_of(rows, by="month")
    april, may, june = (period["catch_rates"] for period in assessment.to_dict()["periods"])
    assert [list(rate.values())[:5] for rate in april] == [
        [None, 9, 5, 3, 0.6],
        ["refund", 8, 4, 3, 0.75],
        ["wire", 1, 1, 0, 0],
    ]
    assert (may, june[0]["value"]) == ([], 1)
    assert catch_sentence(assessment.periods[0].catch_rate("refund")) == (
        "Approvers caught 3 of the 4 planted bad requests that they answered: 75%, with a likely range of 36% to 94.2%."
    )


def test_a_timer_that_only_real_requests_give_away_catches_no_plant():
    def lapsed(day):
        return {
            "outcome": "rejected",
            "requested_at": at(f"2026-04-{day:02}"),
            "decided_at": at(f"2026-04-{day:02}", 3600),
        }

    rate = verdict_of([*map(lapsed, range(1, 9)), lapsed(9) | {"planted": True}]).catch_rate()
    assert (rate.planted, rate.answered) == (1, 0)
    assert "not known" in catch_sentence(rate)


@pytest.mark.parametrize("seed", range(3))
def test_plants_change_no_other_figure(seed):
    chance, real = random.Random(seed), month_of("2026-03") + month_of("2026-04", review=4, seed=seed)
    plants = [
        row
        | {"planted": True, "decided_at": at(row["decided_at"].replace(tzinfo=None).isoformat(), -1)}
        | {"outcome": chance.choice(["rejected", "edited", "expired", "unknown"])}
        | {"gate": chance.choice(["refund", "wire"]), "approver": chance.choice([row["approver"], "dee"])}
        for row in chance.sample(real, 60)
    ]
    without, with_them = (assessment_of(rows, by="month").to_dict()["periods"] for rows in (real, real + plants))
    assert all(period["catch_rates"] for period in with_them)
    assert [period | {"catch_rates": []} for period in with_them] == without


@pytest.mark.parametrize(("margin", "unknown", "high"), [(0.2, 15, 7), (0.15, 28, 12), (0.1, 65, 26), (0.05, 268, 100)])
def test_the_number_needed_is_the_fewest_that_give_the_precision(margin, unknown, high):
    assert (plants_needed(margin), plants_needed(margin, CatchRate(None, 0, 0, 0, 0.95, 0.9, 1))) == (unknown, high)
    for needed, rate in ((unknown, 0.5), (high, 0.9)):
        total = pl.lit(pl.Series([needed - 1, needed]))
        widths = pl.select(wilson_high(total * rate, total) - wilson_low(total * rate, total)).to_series()
        assert widths[0] > 2 * margin >= widths[1]


def test_suggestions_are_peoples_refusals_that_still_stand_one_for_each_reason_first():
    def request(number, outcome="rejected", **fields):
        return {"outcome": outcome, "parameters": f"[{number}]", "decided_at": at("2026-04-02", number)} | fields

    rows = [
        request(1, comment="No receipt."),
        *(request(2, comment="Over 500"), request(3, comment="over 900!"), request(4), request(3)),
        *(request(5), request(5, "approved"), request(6), request(6, planted=True)),
        *(request(7, automatic=True), request(8, "edited"), request(9, gate="wire", parameters=None)),
    ]
    assessment = assessment_of(rows)
    refund, wire = planting_plans(assessment.records, assessment.periods[0], 0.1, 10)
    assert [(it.parameters, it.fault) for it in refund.suggestions] == [
        ("[3]", "over 900!"),
        ("[1]", "No receipt."),
        ("[2]", "Over 500"),
        ("[4]", None),
    ]
    assert (wire.gate, wire.needed, wire.suggestions) == ("wire", 65, ())


def test_the_command_suggests_and_names_nobody(oversight, tmp_path):
    rows = month_of("2026-04", pushback=0, people=["ana.silva"])
    rows[0] |= {"outcome": "rejected", "parameters": '{"amount": "[bold]9"}', "comment": "No receipt."}
    records_of(rows).write_csv(tmp_path / "log.csv")
    printed = oversight("plants", "log.csv", "--within", "10").stdout
    assert '{"amount": "[bold]9"}\n    Fault: No receipt.' in printed
    assert "ana.silva" not in printed
    assert json.loads(oversight("plants", "log.csv", "--format", "json").stdout)["gates"][0]["needed"] == 28
    assert "Choose from refund" in oversight("plants", "log.csv", "--gate", "refnd").stderr


def test_a_plant_synced_while_it_waited_stays_a_plant_once_the_log_is_gone(oversight, tmp_path):
    recorder = Recorder(tmp_path / "log.jsonl")
    recorder.asked("t", 1, "refund", {"amount": 40})
    recorder.answered("t", 1, "approved", approver="ana")
    planted = recorder.plant("refund", {"amount": 9999}, fault="Too much.")
    oversight("sync", "log.jsonl")
    (tmp_path / "log.jsonl").unlink()
    with pytest.raises(PlantAnswered):
        recorder.answered(planted.thread_id, planted.id, "approved", approver="ana")
    oversight("sync", "log.jsonl")
    (tmp_path / "log.jsonl").unlink()
    (period,) = json.loads(oversight("check", "--period", "all", "--format", "json").stdout)["periods"]
    assert (period["summary"]["requests"], period["summary"]["decisions"]) == (1, 1)
    assert [list(rate.values())[:4] for rate in period["catch_rates"]] == [[None, 1, 1, 0], ["refund", 1, 1, 0]]
    assert [found["kind"] for found in period["findings"] if found["severity"] == "alert"] == ["planted_approved"]
    assert "Planted requests" in oversight("check", "--period", "all").stdout


def test_a_pause_labelled_as_a_plant_leaves_the_figures_though_its_checkpoints_were_synced_first(oversight, tmp_path):
    with saver_at(str(tmp_path / "agent.sqlite")) as saver:
        for name in ("real", "labelled"):
            desk = LocalDesk(name, saver, Recorder(tmp_path / "log.jsonl"))
            (pause,) = desk.start("plain")
            desk.recorder.requested(desk.config, pause, planted=name == "labelled")
            desk.answer(pause, False, "ana")
    for source in ("agent.sqlite", "log.jsonl", "agent.sqlite"):
        oversight("sync", source, "--full")
    (period,) = json.loads(oversight("check", "--period", "all", "--format", "json").stdout)["periods"]
    assert (period["summary"]["requests"], period["catch_rates"][0]["caught"]) == (1, 1)
