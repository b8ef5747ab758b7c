from datetime import timedelta

import pytest

from oversight_health.analytics.presentation import gate_tables
from oversight_health.connectors.reading import UNRELATED, SourceAccount
from tests.support.records import at
from tests.support.teams import finding_of, month_of, severities, verdict_of

EARLIER = [row for month in ("2026-02", "2026-03") for row in month_of(month)]
OTHER_GATE = month_of("2026-04", gate="email", days=28, seed=5)


def with_outcome(rows, outcome, every):
    return [row | {"outcome": outcome} if number % every == 0 else row for number, row in enumerate(rows)]


@pytest.mark.parametrize(
    ("people", "severity"),
    [
        (("ana", "ben", "cy"), None),
        (("ana",) * 8 + ("ben", "cy"), "watch"),
        (("ana", "ana", "ben"), None),
        (("ana",) * 9 + ("ben",), "watch"),
        (("ana",), "info"),
        ((None,), None),
    ],
)
def test_concentration_allows_for_the_size_of_the_team(people, severity):
    assert severities(verdict_of(month_of("2026-04", people=people))).get("concentration") == severity


def test_concentration_names_nobody_and_says_who_could_share():
    finding = finding_of(verdict_of(month_of("2026-04", people=("ana",) * 8 + ("ben", "cy"))), "concentration")
    assert (finding.message, finding.approver) == ("One person made 80% of 120 decisions. The threshold is 50%.", None)
    assert len(finding.record_ids) == 96
    assert "ben" in finding.next_step
    assert "ana" not in finding.next_step


def test_a_script_answering_at_once_is_an_alert_unless_it_is_marked_automatic():
    script = [
        r | {"requested_at": r["decided_at"] - timedelta(seconds=0.03)} for r in month_of("2026-04", days=2, seed=1)
    ]
    careful = month_of("2026-04")
    assert severities(verdict_of(careful + script))["machine_speed"] == "alert"
    assert severities(verdict_of(careful + [row | {"automatic": True} for row in script])) == {}


@pytest.mark.parametrize("outcome", ["expired", "abandoned"])
def test_many_unanswered_requests_are_a_watch(outcome):
    assert severities(verdict_of(with_outcome(month_of("2026-04"), outcome, 3))) == {"unanswered": "watch"}
    assert severities(verdict_of(with_outcome(month_of("2026-04"), outcome, 12))) == {}


@pytest.mark.parametrize(
    ("lost", "said"),
    [
        ({"approver": None}, "who decided"),
        ({"requested_at": None, "opened_at": None}, "how long they took"),
        ({"time_precision": "minute"}, "how long they took"),
        ({"approver": None, "requested_at": None, "opened_at": None}, "who decided or how long they took"),
    ],
)
def test_a_month_that_has_lost_its_names_or_times_is_not_green(lost, said):
    april = [row | lost for row in month_of("2026-04")]

    verdict = verdict_of(EARLIER + april)

    finding = finding_of(verdict, "evidence_lost")
    assert (verdict.status, len(finding.record_ids)) == ("watch", 120)
    assert finding.message == f"Few or none of the 120 decisions say {said}. In the months before, 100% did."
    assert "evidence_lost" not in severities(verdict_of([row | lost for row in EARLIER] + april))


def test_a_gate_that_stops_while_others_go_on_has_gone_quiet():
    verdict = verdict_of(EARLIER + OTHER_GATE)
    assert severities(verdict) == {"gate_silent": "watch"}
    assert len(finding_of(verdict, "gate_silent").record_ids) == len(EARLIER)


def test_a_gate_taken_over_by_a_rule_has_gone_automatic():
    finding = finding_of(verdict_of(EARLIER + month_of("2026-04", automatic=True)), "gate_silent")
    assert (
        finding.message
        == "People made 0 decisions and rules or bots made 120. In the months before, people made most of them."
    )


def test_an_export_that_ends_early_is_not_silence():
    assert severities(verdict_of(EARLIER + month_of("2026-04", gate="email", days=2))) == {}
    assert verdict_of(EARLIER, "2026-04").status == "insufficient_data"


def test_unknown_answers_leave_neither_a_green_light_nor_total_approval():
    never_refused = verdict_of(with_outcome(month_of("2026-04", pushback=0), "unknown", 8))
    careful = verdict_of(with_outcome(month_of("2026-04", opened=True), "unknown", 8))
    assert (never_refused.status, careful.status) == ("insufficient_data", "insufficient_data")
    assert "15 of 120 answers are unknown" in careful.headline


@pytest.mark.parametrize(("reason", "status"), [("no readable time", "insufficient_data"), (UNRELATED, "clear")])
def test_a_source_with_many_unreadable_rows_earns_no_green_light(reason, status):
    verdict = verdict_of(month_of("2026-04"), sources=[SourceAccount("log", "table", 150, 120, {reason: 30})])
    assert (verdict.status, verdict.gate("refund").status) == (status, status)


def test_unreadable_rows_clear_no_tell_and_no_person_of_their_source_and_hide_no_alert():
    months = ("2026-03", "2026-04")
    careful = [row for month in months for row in month_of(month, people=("ana", "ben", "cy"))]
    stamping = [row for month in months for row in month_of(month, people=("dee",), review=2, pushback=0, seed=1)]
    elsewhere = [row for month in months for row in month_of(month, gate="wire", people=("eve",), source="db", seed=2)]
    lossy = SourceAccount("log", "table", 600, 480, {"no readable time": 120})

    whole, verdict = (verdict_of(careful + stamping + elsewhere, sources=sources) for sources in ([], [lossy]))

    def cleared(judged):
        people = {person.approver for person in judged.approvers if person.status == "clear"}
        return people, {gate.gate for gate in judged.gates if "clear" in {tell.status for tell in gate.tells.values()}}

    assert cleared(whole) == ({"ana", "ben", "cy", "eve"}, {"refund", "wire"})
    assert cleared(verdict) == ({"eve"}, {"wire"})
    dee, ana, *_ = verdict.approvers
    assert (dee.status, ana.status) == ("alert", "insufficient_data")
    assert ana.reasons[0].startswith("120 rows of log could not be read")


def test_a_gate_whose_roles_cannot_be_checked_is_not_clear():
    verdict = verdict_of(month_of("2026-04"), policy={"gates": {"refund": {"roles": ["finance"]}}})
    assert verdict.unjudged_gates == ("refund",)


def test_static_pauses_stay_out_of_the_approval_rate():
    static = with_outcome(month_of("2026-04", gate="tools", refusable=False, pushback=0, seed=2), "abandoned", 4)
    alone, together = verdict_of(month_of("2026-04")), verdict_of(month_of("2026-04") + static)
    gate = together.gate("tools")
    assert together.queue.approval_rate == alone.queue.approval_rate
    assert (gate.approval_rate, gate.status, severities(together, "tools")) == (None, "insufficient_data", {})
    assert gate.notes[-1].startswith("120 requests had no way to record a refusal")
    assert "People let 90 of them go on." in gate.notes[-1]
    assert "refused or forgotten" in gate.notes[-1]


def test_a_tell_without_its_inputs_says_how_to_record_them():
    rows = [{"decided_at": at("2026-04-01", hour * 3600), "time_precision": "day"} for hour in range(30)]
    tells = verdict_of(rows).queue.tells
    assert [tells[name].value for name in ("fast_share", "review_time", "top_approver_share")] == [None] * 3
    assert "Log an `approver`" in tells["top_approver_share"].note
    assert "with seconds" in tells["fast_share"].note
    assert {tell.status for tell in tells.values()} == {"info", "insufficient_data"}


def test_waits_that_hold_run_time_are_labelled():
    queue = verdict_of(month_of("2026-04", wait_is_upper_bound=True)).queue
    assert queue.wait_is_upper_bound
    assert "run time of a node or tool" in queue.tells["review_time"].note


def test_a_fast_share_among_few_timed_decisions_comes_with_the_share_among_all():
    quick = [
        row | {"requested_at": row["decided_at"] - timedelta(seconds=2)} for row in month_of("2026-04", days=4, seed=1)
    ]
    queued = [row for seed in range(2, 6) for row in month_of("2026-04", sitting=1, seed=seed, people=(f"p{seed}",))]
    verdict = verdict_of([row | {"outcome": "approved"} for row in quick] + queued)
    among_all = "Of all 104, 23% are known to have been this fast."
    assert verdict.gate("refund").tells["fast_share"].value == 1
    assert among_all in verdict.gate("refund").tells["fast_share"].note
    assert "could be timed" in gate_tables.gates(verdict, verdict.gates).note
    assert among_all in " ".join(finding_of(verdict, "too_fast").reasons)
