import random
from statistics import mean

import polars as pl
import pytest

from oversight_health.analytics.assessment import judge, measure
from oversight_health.analytics.periods import Period
from oversight_health.analytics.policy import Policy
from oversight_health.analytics.presentation.spot_check_tables import answer
from oversight_health.analytics.spot_checks.estimates import reviews_needed, spot_check_of
from oversight_health.analytics.spot_checks.sampling import IS_APPROVAL, sample_of
from oversight_health.analytics.spot_checks.second_reviews import measure_spot_checks
from oversight_health.evidence.reviews.review_entries import Reviewer
from oversight_health.evidence.spot_checks.check_entries import Draw, Drawn, KeptChecks, Opinion, Opinions
from oversight_health.evidence.spot_checks.drawing_lots import next_draw
from tests.support.records import LATER, records_of, roster_of, scope_of
from tests.support.second_reviews import MONTH, agrees, doubts_quinn, team

MARCH = Period.parse(MONTH)


def assessed(rows, kept=None, period=MONTH):
    frames = kept.frames() if kept else None
    return judge(measure(records_of(rows), Policy(), roster_of([]), (), LATER, period, None, None, frames), Policy())


def said(draw, rows, reviewer, name="Dana"):
    records = {row["record_id"]: row for row in rows}
    verdicts = ((item.record_id, reviewer(records[item.record_id])) for item in draw.items)
    items = tuple(Opinion(record_id=record_id, verdict=verdict) for record_id, verdict in verdicts if verdict)
    return Opinions(reviewer=Reviewer(name=name), at=LATER, items=items)


def checked(rows, reviewer, period=MONTH, size=None):
    draw = next_draw(assessed(rows), MARCH, KeptChecks(), size, None, LATER)
    return assessed(rows, KeptChecks().adding(draw, said(draw, rows, reviewer)), period).periods[0]


def quinn(verdict):
    return next(person for person in verdict.approvers if person.approver == "Quinn Ash")


@pytest.mark.parametrize("answered", [1, 0.5])
def test_the_weighted_share_is_right_on_average_though_one_person_is_drawn_far_more(answered):
    """Every approval of Quinn's is objected to. Each round gives the records other ids, and so another draw."""
    dice, rows, values = random.Random(5), team(), []
    scope = scope_of(records_of(rows))
    truth = scope.records.filter(IS_APPROVAL).select((pl.col("approver") == "Quinn Ash").mean()).item()
    for number in range(40):
        records = scope.records.with_columns(pl.col("record_id") + f"/{number}")
        sample = sample_of(records.filter(IS_APPROVAL), 40, 60, {"Quinn Ash": MARCH})
        items = tuple(Drawn(**row) for row in sample.to_dicts())
        draw = Draw(period=MARCH, at=LATER, size=40, per_person=60, items=items, drawn_from={})

        def reviewer(record):
            return dice.random() < answered and ("reject" if record["approver"] == "Quinn Ash" else "approve")

        kept = KeptChecks().adding(draw, said(draw, records.to_dicts(), reviewer))
        found = spot_check_of(MARCH, measure_spot_checks(records, kept.frames()), scope).overall
        assert found.objected / found.reviewed > truth + 0.15
        values.append(found.value)
    assert mean(values) == pytest.approx(truth, abs=0.02)


def test_drawing_more_and_leaving_it_unanswered_does_not_thin_out_the_share():
    rows = team()
    first = next_draw(assessed(rows), MARCH, KeptChecks(), 90, 0, LATER)
    kept = KeptChecks().adding(first, said(first, rows, doubts_quinn))
    before = assessed(rows, kept)
    more = kept.adding(next_draw(assessed(rows), MARCH, kept, None, 200, LATER))
    value = before.periods[0].spot_check.overall.value
    assert assessed(rows, more).periods[0].spot_check.overall.value == pytest.approx(value, rel=0.25)


def test_a_reviewer_who_disagrees_with_everyone_alike_accuses_nobody():
    def strict(record):
        return "edit" if int(record["record_id"].rpartition("-")[2]) % 3 == 0 else agrees(record)

    verdict = checked(team(), strict, size=120)
    assert verdict.spot_check.overall.value > 0.25
    assert quinn(verdict).status == "watch"
    assert quinn(verdict).reasons[-1].endswith("which does not settle it either way.")


def test_a_reviewer_who_met_no_refusal_clears_nobody():
    verdict = checked(team(), lambda record: record["outcome"] == "approved" and "approve")
    assert (verdict.spot_check.status, quinn(verdict).status) == ("untested", "watch")
    assert answer(verdict.spot_check).endswith("but the reviewer has not been shown to stop bad requests.")


def test_unsure_is_in_no_share():
    verdict = checked(team(), lambda record: "unsure" if record["approver"] == "Quinn Ash" else agrees(record))
    found = verdict.spot_check.overall
    assert (found.reviewed + found.unsure, found.unsure > 30, quinn(verdict).status) == (90, True, "watch")


def test_clearing_one_month_leaves_the_doubt_about_another():
    verdict = checked([*team("2026-02"), *team()], agrees, "2026-Q1")
    assert (quinn(verdict).status, quinn(verdict).judged_on.label) == ("watch", "2026-02")
    assert [it.period for it in verdict.findings if it.kind == "rubber_stamping"] == ["2026-Q1"]
    assert "which speak for only 303 of the 606 approvals" in answer(verdict.spot_check)


@pytest.mark.parametrize(("executed", "fate"), [(True, " ran."), (None, "the records do not say."), (False, None)])
def test_an_objection_is_a_finding_unless_the_action_never_ran(executed, fate):
    rows = [row | {"executed": executed if row["outcome"] == "approved" else False} for row in team()]
    verdict = checked(rows, doubts_quinn)
    found = [(len(it.record_ids), it.message.endswith(fate)) for it in verdict.findings if it.kind == "bad_approval"]
    assert found == ([(verdict.spot_check.overall.objected, True)] if fate else [])


def test_a_refusal_that_was_also_approved_tests_nobody():
    rows = [row | {"parameters": '{"order": "the same"}'} for row in team()]
    draw = next_draw(assessed(rows), MARCH, KeptChecks(), None, None, LATER)
    assert {item.part for item in draw.items} == {"random", "person"}


def test_approvals_that_arrive_later_get_their_chance_and_displace_none():
    rows = team()
    early = [row for row in rows if row["decided_at"].day <= 10]
    kept = KeptChecks().adding(next_draw(assessed(early), MARCH, KeptChecks(), 30, 0, LATER))
    assert next_draw(assessed(early), MARCH, kept, None, None, LATER) is None
    drawn = assessed(rows, kept.adding(next_draw(assessed(rows), MARCH, kept, None, None, LATER))).second_reviews
    chances = drawn.group_by(is_early=pl.col("day").dt.day() <= 10).agg(pl.len(), pl.mean("chance")).sort("is_early")
    assert chances["len"][1] == 30
    assert chances["chance"].to_list() == pytest.approx([30 / 303, 30 / 151])


def test_the_reviews_needed_give_the_precision_asked_for():
    assert (reviews_needed(0.05, 0), reviews_needed(0.05, 0.5), reviews_needed(0.001, 0.5)) == (52, 268, None)
