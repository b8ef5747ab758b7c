from datetime import date, timedelta

import pytest

from oversight_health.analytics.people.approver_verdicts import judge_people
from oversight_health.analytics.people.people_measures import measure_people
from oversight_health.analytics.policy import Policy
from tests.support.approvers import MONTHS, colleagues, judged, stamped, verdict_on, worked
from tests.support.records import records_of, scope_of


def status_of(rows, **options):
    return verdict_on("ana", rows, **options).status


def test_haste_behind_hours_of_queue_with_no_pushback_is_an_alert_with_its_counts():
    verdict = verdict_on("ana", stamped("ana") + colleagues())

    assert (verdict.status, verdict.decisions, verdict.timed, verdict.fast) == ("alert", 120, 100, 100)
    assert (verdict.approval_rate, verdict.median_review_seconds) == (1, 3)
    assert (verdict.pushbacks, verdict.expected_pushbacks, verdict.onset) == (0, 24, None)
    assert verdict.rule == "fast_without_pushback"
    assert verdict.reasons == (
        "In March 2026, 100 of 100 timed decisions were approved too fast to have been read.",
        "On their hurried days in the last six months, they made 0 push-backs in 120 decisions, where colleagues on "
        "the same gates would have made about 24.",
        "They often approve too fast to have read, and on those days they push back far less than is usual.",
    )
    assert "read requests elsewhere" in verdict.innocent_explanations[0]


def test_a_finding_leads_to_the_persons_decisions_and_its_message_names_nobody():
    judgement = judged(colleagues() + stamped("zoe@example.com"))

    (finding,) = judgement.findings
    assert (finding.kind, finding.severity, finding.gate) == ("rubber_stamping", "alert", None)
    assert finding.approver == "zoe@example.com"
    assert "zoe" not in " ".join([finding.message, *finding.reasons])
    assert not any(reason in finding.message for reason in finding.reasons)
    assert finding.record_ids.to_list() == [f"r{number:06d}" for number in range(240, 360)]
    assert [(each.approver, each.status) for each in judgement.approvers["2026-03"]] == [
        ("zoe@example.com", "alert"),
        ("ben", "clear"),
        ("cy", "clear"),
    ]


@pytest.mark.parametrize("others", [[], colleagues()], ids=["alone", "with colleagues"])
def test_fast_clicks_with_usual_pushback_are_clear(others):
    verdict = verdict_on("ana", worked("ana", seconds=3) + others)

    assert verdict.status == "clear"
    assert "reads first" in verdict.reasons[-1]


def test_lost_pushback_without_haste_is_only_an_invitation():
    rows = [row for month in MONTHS for row in worked("ana", month, refuses=None)] + colleagues(*MONTHS)

    finding = judged(rows).findings[-1]

    assert (finding.period, finding.severity) == ("2026-03", "watch")
    assert finding.rule == "little_pushback"
    assert finding.next_step.endswith("as a conversation and not an accusation.")


@pytest.mark.parametrize(
    "rows",
    [
        stamped("ana"),
        stamped("ana") + stamped("ben") + stamped("cy"),
        stamped("ana") + colleagues(refuses=None),
        stamped("ana", refusable=False) + colleagues(),
        stamped("ana") + colleagues(gate="deploy"),
    ],
    ids=["alone", "whole team", "nobody refuses", "refusal cannot show", "colleagues on another gate"],
)
def test_haste_with_no_pushback_to_miss_is_only_a_watch(rows):
    assert status_of(rows) == "watch"


def test_a_sole_approver_is_set_against_their_own_past_however_long_ago_that_was():
    rows = worked("ana", "2025-01") + stamped("ana", "2025-02", days=range(3, 23)) + stamped("ana")

    verdict = verdict_on("ana", rows)

    assert (verdict.status, verdict.onset, verdict.expected_pushbacks) == ("alert", date(2025, 2, 3), None)
    assert any("earlier months on the same gates suggest about 24" in reason for reason in verdict.reasons)


def test_a_sudden_change_is_an_alert_before_there_are_whole_hurried_days():
    def stamps(number):
        return number % 3 == 1

    march = worked("ana", seconds=lambda number: 3 if stamps(number) else 60, refuses=9)
    before = worked("ana", "2026-01") + worked("ana", "2026-02")

    verdict = verdict_on("ana", before + march + colleagues(*MONTHS))

    assert (verdict.status, verdict.rule) == ("alert", "sudden_change")
    assert verdict.reasons[0].endswith("against 0% in the months before.")
    assert status_of(march + colleagues()) == "watch"


@pytest.mark.parametrize(
    ("others", "elsewhere", "status"),
    [(colleagues(), 60, "alert"), (colleagues(), 3, "alert"), ([], 60, "watch"), ([], 3, "watch")],
    ids=["reads the other gate", "fast at both", "alone, reads the other", "alone, fast at both"],
)
def test_pushback_at_one_gate_does_not_excuse_stamping_at_another(others, elsewhere, status):
    deploys = worked("ana", gate="deploy", seconds=elsewhere, sitting=18, refuses=4)
    deploys = [row | {"decided_at": row["decided_at"] + timedelta(hours=3)} for row in deploys]

    (finding,) = judged(stamped("ana") + deploys + others).findings

    assert (finding.approver, finding.severity, len(finding.record_ids)) == ("ana", status, 120)
    assert finding.message.startswith("In March 2026 at refund, 100 of 100 timed decisions")
    assert status_of(worked("ana", seconds=3) + deploys + others) == "clear"


def test_onset_is_that_of_the_latest_episode():
    careful = [row for month in ("2025-11", "2025-12", "2026-01", "2026-02") for row in worked("ana", month)]
    relapse = worked("ana", days=range(1, 9)) + stamped("ana", days=range(9, 29))

    verdict = verdict_on("ana", worked("ana", "2025-09") + stamped("ana", "2025-10") + careful + relapse)

    assert verdict.onset == date(2026, 3, 9)
    assert "They began approving too fast around 9 March 2026." in verdict.reasons


def test_stamping_every_other_request_is_an_alert():
    half = worked("ana", seconds=lambda number: 3 if number % 2 else 60, refuses=10)

    verdict = verdict_on("ana", half + colleagues())

    assert (verdict.status, verdict.rule) == ("alert", "skips_some")


def test_reading_some_sittings_ahead_is_not_an_alert_though_typed_refusals_are_never_fast():
    def refuses(number):
        return number % 9 == 0

    def seconds(number):
        return 60 if refuses(number) or number // 12 % 2 else 3

    assert status_of(worked("ana", seconds=seconds, refuses=refuses, sitting=12) + colleagues()) == "watch"


def test_stamping_only_on_busy_days_is_an_alert():
    rows = worked("ana", days=[day for day in range(1, 25) if day % 6]) + stamped("ana", days=[6, 12, 18], sitting=25)

    verdict = verdict_on("ana", rows + colleagues())

    assert verdict.status == "alert"
    assert "they made 0 push-backs in 75 decisions" in verdict.reasons[1]


@pytest.mark.parametrize("seconds", [60, 3])
def test_earlier_months_do_not_accuse_someone_who_pushes_back_again(seconds):
    rows = stamped("ana", "2026-01") + stamped("ana", "2026-02") + worked("ana", seconds=seconds)

    assert status_of(rows + colleagues(*MONTHS)) != "alert"


@pytest.mark.parametrize("wait", [45, 300, 7200])
def test_a_wait_alone_clears_nobody(wait):
    pings = stamped("ana", sitting=1, days=range(1, 29))
    rows = [row | {"requested_at": row["decided_at"] - timedelta(seconds=wait)} for row in pings]

    verdict = verdict_on("ana", rows)

    assert verdict.status == "insufficient_data"
    assert "Judging them takes steady push-back" in verdict.reasons[0]


def test_opening_times_clear_someone_who_had_nothing_to_refuse():
    assert status_of(worked("ana", refuses=None, opened=True)) == "clear"
    assert status_of(worked("ana", refuses=None)) == "insufficient_data"


def test_too_few_decisions_say_how_many_it_takes():
    verdict = verdict_on("ana", worked("ana", days=[1], refuses=2) + colleagues())

    assert verdict.status == "insufficient_data"
    assert verdict.reasons[0] == "It takes 10 decisions in a month to judge someone, and they made 6."


@pytest.mark.parametrize(
    "change",
    [
        lambda row: {"time_precision": "minute"},
        lambda row: {"requested_at": row["decided_at"] - timedelta(seconds=0.1)},
        lambda row: {"batch_id": str(row["decided_at"].date())},
        lambda row: {"shown_words": 20, "opened_at": row["decided_at"] - timedelta(seconds=1)},
        lambda row: {"opened_at": row["decided_at"].replace(hour=8, minute=30 + row["decided_at"].day, second=0)},
        lambda row: {"decided_at": None},
    ],
    ids=["whole minutes", "machine speed", "batches", "very short requests", "opened in tabs", "no decision time"],
)
def test_what_is_not_haste(change):
    verdict = verdict_on("ana", [row | change(row) for row in stamped("ana")] + colleagues())

    assert verdict.fast == 0
    assert verdict.status != "alert"
    assert verdict.onset is None


def test_opening_tabs_is_no_excuse_without_the_time_to_read_them():
    rows = [row | {"opened_at": row["decided_at"].replace(minute=0, second=0)} for row in stamped("ana", sitting=12)]

    assert status_of(rows + colleagues()) == "alert"


@pytest.mark.parametrize(("seconds", "status"), [(1, "alert"), (2, "insufficient_data"), (5, "insufficient_data")])
def test_with_no_length_only_a_time_too_short_for_one_line_counts(seconds, status):
    verdict = verdict_on("ana", stamped("ana", seconds=seconds, shown_words=None) + colleagues(shown_words=None))

    assert verdict.status == status
    assert "one-line request" in verdict.reasons[0]
    assert "skim" not in " ".join(verdict.reasons)


def test_a_flag_says_how_many_more_approvals_were_quick_but_of_unknown_length():
    rows = stamped("ana", seconds=lambda number: 1 if number % 3 == 1 else 3, shown_words=None)

    verdict = verdict_on("ana", rows + colleagues(shown_words=None))

    assert verdict.status == "watch"
    assert "40 of 100 timed decisions" in verdict.reasons[0]
    assert any(reason.startswith("100 approvals took under 6 s") for reason in verdict.reasons)


def test_with_no_length_quick_approvals_at_one_gate_are_not_cleared_by_another():
    deploys = worked("ana", days=range(21, 29), gate="deploy", sitting=80)

    verdict = verdict_on("ana", stamped("ana", shown_words=None) + deploys)

    assert (verdict.status, verdict.reasons[1][:24]) == ("insufficient_data", "In March 2026 at refund,")


def test_unknown_answers_neither_clear_nor_accuse():
    unknown = worked("ana", days=[25, 26], outcome="unknown")

    careful = verdict_on("ana", worked("ana") + unknown + colleagues())

    assert careful.status == "insufficient_data"
    assert careful.reasons[0].startswith("12 of their answers could not be understood")
    assert status_of(stamped("ana") + unknown + colleagues()) == "watch"
    assert status_of(stamped("ana") + unknown[:6] + colleagues()) == "alert"


@pytest.mark.parametrize("fields", [{"automatic": True}, {"planted": True}, {"channel": "help"}, {"approver": None}])
def test_only_named_peoples_decisions_are_judged(fields):
    assert judged(stamped("ana", **fields)).approvers == {"2026-03": ()}


@pytest.mark.parametrize(
    ("policy", "status"),
    [
        ({}, "alert"),
        ({"thresholds": {"fast_share": 0.7}}, "clear"),
        ({"gates": {"refund": {"fast_share": 0.7}}}, "clear"),
        ({"gates": {"deploy": {"fast_share": 0.7}}}, "alert"),
    ],
)
def test_another_threshold_only_judges_again(policy, status):
    half = worked("ana", seconds=lambda number: 3 if number % 2 else 60, refuses=10)
    scope = scope_of(records_of(half + colleagues()))

    judgement = judge_people(measure_people(scope), scope, Policy.model_validate(policy))

    assert judgement.approvers["2026-03"][0].status == status


def test_a_longer_period_shows_the_worst_month_with_the_whole_periods_figures():
    rows = worked("ana", "2026-01") + stamped("ana", "2026-02") + worked("ana") + colleagues(*MONTHS)

    verdict = verdict_on("ana", rows, "2026-Q1")

    assert (verdict.status, verdict.judged_on.label) == ("alert", "2026-02")
    assert (verdict.decisions, verdict.pushbacks, verdict.expected_pushbacks) == (360, 48, 72)
    assert verdict.reasons[0].startswith("In February 2026")


def test_a_longer_period_is_clear_only_when_most_of_it_could_be_judged():
    earlier = worked("ana", "2026-01") + worked("ana", "2026-02")

    mostly = verdict_on("ana", earlier + worked("ana", days=[2]), "2026-Q1")

    assert mostly.status == "clear"
    assert mostly.reasons[-1] == "There was not enough to judge them on in March 2026."
    assert status_of(worked("ana", "2026-01") + worked("ana", refuses=None, gate="deploy"), period="2026-Q1") == (
        "insufficient_data"
    )


def test_a_shorter_period_is_judged_on_the_30_days_to_its_end():
    verdict = verdict_on("ana", stamped("ana") + colleagues(), "2026-03-14..2026-03-15")

    assert (verdict.status, verdict.decisions, verdict.judged_on.label) == ("alert", 12, "2026-02-14..2026-03-15")
    assert verdict.reasons[0].startswith("From 14 Feb 2026 to 15 Mar 2026, 75 of 75 timed decisions")


def test_a_period_that_stops_within_a_month_reads_nothing_after_it():
    rows = [*worked("ana", "2026-02"), *worked("ana", days=range(1, 9)), *stamped("ana", days=range(9, 29), sitting=20)]

    assert status_of(rows) == "alert"
    assert status_of(rows, period="2026-02-01..2026-03-08") == "clear"


def test_every_period_is_a_key_even_with_no_records():
    judgement = judged([], "2026-03", "2026-Q1")

    assert (judgement.approvers, judgement.findings) == ({"2026-03": (), "2026-Q1": ()}, ())
