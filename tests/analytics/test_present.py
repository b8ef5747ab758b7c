from datetime import date

import pytest

from oversight_health.analytics.present import Present
from oversight_health.analytics.presentation import gate_tables, present_tables
from oversight_health.watching import situation_at
from oversight_health.workspace import Workspace
from tests.support.live_desk import NOW, careful_days, desk, row, write_log


@pytest.fixture
def opened(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda rows: Workspace.open([str(write_log(tmp_path / "log.csv", rows))])


@pytest.fixture
def present_at(opened):
    def at(rows, as_of):
        workspace = opened(rows)
        return Present.of(workspace.assess(workspace.read(), None, "month", as_of, to_now=True))

    return at


def kinds(present):
    return [(cause.lead.kind, period.label) for cause, period in present.alerts]


@pytest.mark.parametrize("as_of", [NOW, "2026-06-30T18:00Z", "2026-08-01T09:00Z"])
def test_the_present_has_the_findings_that_alerts_send(opened, present_at, as_of):
    rows = [*desk(), *careful_days("2026-06-08", "2026-07-22", "Eve", each=9, seconds=1.5, refuses=False)]
    workspace = opened(rows)
    sent = situation_at(workspace, workspace.moment(as_of), print).verdict
    assert {"too_fast", "rubber_stamping"} & {finding.kind for finding in sent.findings}
    assert present_at(rows, as_of).verdict.findings == sent.findings


def test_on_the_first_of_a_month_last_weeks_failure_still_shows(present_at):
    assert kinds(present_at(desk(), "2026-08-01T09:00Z")) == [("refusal_overridden", "2026-07-03..2026-08-01")]


def test_on_the_31st_a_failure_on_the_first_still_shows(present_at):
    rows = [*desk()[:-4], row("ran", "2026-07-01T14:00:03", outcome="rejected", executed="true")]
    present = present_at(rows, "2026-07-31T09:00Z")
    assert kinds(present) == [("refusal_overridden", "2026-07")]
    assert present_tables.alerts_in_brief(present) == "1 alert this month or in the last 30 days"


def test_an_old_export_says_nothing_about_now(present_at):
    said = present_tables.alerts_in_brief(present_at(desk(), "2026-11-03"))
    assert said == "The records end on 22 July 2026, so nothing later can be judged"


def test_the_queue_is_what_has_no_answer_at_that_moment(present_at):
    def ages(as_of):
        present = present_at(desk(), as_of)
        return present.waiting(present.assessment.as_of).select("gate", "age_seconds").rows()

    assert ages("2026-06-30T14:00Z") == [("deploy", 86_400)]
    assert ages(NOW) == [("refund", 76 * 3600), ("refund", 2 * 3600)]


@pytest.mark.parametrize(
    ("heavy", "since", "is_over"),
    [
        ([("05-18", "07-22")], date(2026, 5, 18), True),
        ([("06-25", "07-06"), ("07-13", "07-22")], date(2026, 6, 25), True),
        ([("06-25", "07-03"), ("07-13", "07-22")], date(2026, 7, 13), True),
        ([("06-25", "07-16")], date(2026, 6, 25), True),
        ([("06-25", "07-15")], date(2026, 6, 25), False),
    ],
)
def test_five_easy_working_days_end_a_spell_over_capacity(present_at, heavy, since, is_over):
    rows = careful_days("2026-04-01", "2026-07-22", "Ben")
    rows += [it for first, last in heavy for it in careful_days(f"2026-{first}", f"2026-{last}", "Ben", each=45)]
    assert present_at(rows, NOW).heavy.select("approver", "over_since", "is_over").rows() == [("Ben", since, is_over)]


def test_someone_who_stopped_deciding_is_not_over_capacity_now(present_at):
    rows = [*careful_days("2026-04-01", "2026-07-22", "Ana"), *careful_days("2026-06-22", "2026-07-03", "Ben", each=45)]
    assert present_tables.heavy_in_brief(present_at(rows, NOW).heavy) == "Nobody is over capacity now."


@pytest.mark.parametrize(
    ("first", "last", "as_of", "by", "parts"),
    [
        ("03-04", "03-24", "2026-09-01", "week", ["from 4 Mar", "", "", "to 24 Mar"]),
        ("03-02", "03-20", "2026-09-01", "week", ["", "", ""]),
        ("03-02", "03-20", "2026-03-18T12:00", "week", ["", "", "so far"]),
        ("01-02", "03-12", "2026-09-01", "month", ["", "", "to 12 Mar"]),
    ],
)
def test_a_period_is_partial_when_the_records_miss_days_that_are_worked(opened, first, last, as_of, by, parts):
    workspace = opened(careful_days(f"2026-{first}", f"2026-{last}", "Ana"))
    assert [verdict.part for verdict in workspace.assess(workspace.read(), None, by, as_of).periods] == parts


def test_a_value_past_its_threshold_says_why_it_is_not_flagged(opened):
    shares = {"Ana": 7, "Ben": 3, "Cai": 3}
    workspace = opened([it for name in shares for it in careful_days("2026-03-02", "2026-03-31", name, shares[name])])
    tell = workspace.assess(workspace.read(), "2026-03", None, NOW).periods[0].queue.tells["top_approver_share"]
    assert (tell.status, tell.value > 0.5) == ("clear", True)
    assert gate_tables.threshold_sentence(tell).endswith("above that, but not clearly enough to rule out chance")


@pytest.mark.parametrize("synced", [False, True])
def test_planted_requests_do_not_keep_a_source_from_being_silent(opened, tmp_path, synced):
    plant = row("plant", "2026-07-21T10:00:03", outcome="rejected", planted="true")
    workspace = opened([*careful_days("2026-06-01", "2026-07-03", "Ana"), plant])
    if synced:
        workspace.sync(workspace.settings.history)
        workspace = Workspace.open()
    raised = situation_at(workspace, workspace.moment(NOW), print).raised
    assert ["for 19 days" in it.reason for it in raised if it.concern.kind == "source_silent"] == [True]
