import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest

from oversight_health.analytics.advice.adviser import Adviser
from oversight_health.analytics.advice.bands import is_personal, round_limits
from oversight_health.analytics.ask_when import Arguments, asks
from oversight_health.analytics.spot_checks.second_reviews import DRAWN, VERDICTS, SecondReviews
from oversight_health.connectors.errors import SettingsError
from tests.support.gate_traffic import DAYS, LARGE, NOBODY, adviser_on, assessed, traffic

col = pl.col
PUBLIC = col("audience") == "public"


def advice_on(rows, **options):
    return adviser_on(rows, **options).at("issue_refund").advise()


def untimed(rows):
    return rows.drop("opened_at")


@pytest.mark.parametrize(
    ("risky", "arguments"),
    [
        (LARGE, {}),
        (col("amount") < 60, {}),
        (PUBLIC, {}),
        (LARGE | PUBLIC, {}),
        (LARGE & (col("audience") != "staff"), {}),
        (~col("amount").is_between(40, 400), {}),
        (col("urgent"), {"urgent": col("coin") < 0.3}),
        (col("coupon").is_not_null(), {"coupon": pl.when(col("coin") < 0.3).then(pl.lit("x"))}),
        (col("job").struct["select"] > 6, {"job": pl.struct(select=(col("coin") * 10).cast(int))}),
    ],
)
def test_the_rule_is_safe_on_fresh_requests_and_spares_most_of_what_could_be(risky, arguments):
    proposal = advice_on(traffic(risky, count=6000, **arguments)).proposal
    fresh = traffic(risky, seed=2, **arguments)
    spared = fresh.filter(~asks(proposal.ask_when, Arguments(fresh["parameters"])))
    assert spared.equals(fresh.filter(~pl.sql_expr(proposal.ask_when)))
    assert spared.height >= 0.85 * fresh.filter(~risky).height
    assert spared.select(pl.when(risky).then(0.15).otherwise(0.001).mean()).item() <= proposal.miss_rate_high + 0.002
    assert proposal.miss_rate_high <= 0.01


def test_a_value_that_was_never_seen_is_asked_about():
    assert advice_on(traffic(PUBLIC)).proposal.ask_when == "audience NOT IN ('customer', 'staff')"


def test_a_backtest_gives_the_figures_that_the_records_do():
    rows = traffic()
    tested = adviser_on(rows).on_rule("issue_refund", "amount >= 150").gates[0].proposal
    june = rows.filter(col("decided_at").dt.month() == 6)
    spared = june.filter(~LARGE)

    def hours_since(start):
        return 0.95 * (spared["decided_at"] - spared[start]).sum().total_seconds() / 3600

    assert (tested.decisions, tested.decisions_saved) == (june.height, round(0.95 * spared.height))
    assert tested.hours_saved == pytest.approx(hours_since("opened_at"), rel=0.01)
    assert tested.waiting_hours_saved == pytest.approx(hours_since("requested_at"))
    assert set(tested.missed["record_id"]) == set(rows.filter(~LARGE, outcome="rejected")["record_id"]) != set()
    assert tested.tested == pytest.approx(rows.filter(~LARGE).height / 2, rel=0.05)
    exact = binomtest(tested.tested_missed, tested.tested, alternative="less").proportion_ci(0.95)
    assert tested.miss_rate_high == pytest.approx(exact.high)


def test_a_source_with_no_opening_times_gets_advice_with_estimated_hours():
    proposal = advice_on(untimed(traffic())).proposal
    assert proposal.hours_are_estimated
    assert proposal.hours_saved == pytest.approx(proposal.decisions_saved * 90 * 60 / 238 / 3600, rel=0.02)


def test_a_source_that_names_nobody_gets_advice():
    assert advice_on(untimed(traffic()).drop("approver")).proposal.ask_when.startswith("amount >= 1")


@pytest.mark.parametrize(
    ("why", "rows"),
    [
        ("too_few", lambda: traffic(count=500)),
        ("too_few", lambda: traffic(count=700, risk=0.8)),
        ("no_separation", lambda: traffic(pl.lit(True))),
        ("no_separation", lambda: traffic(col("tag") == "Ana", tag=col("reader"))),
        ("no_separation", lambda: traffic(col("user_id") > 70, user_id=(col("coin") * 100).cast(int))),
        ("drifted", lambda: traffic(LARGE | (col("age") > DAYS - 40))),
        ("drifted", lambda: traffic(LARGE | (col("age") > DAYS - 3), count=9000)),
        ("stamped", lambda: traffic(pl.lit(True), stamped=~LARGE)),
        ("stamped", lambda: untimed(traffic(pl.lit(True), stamped=~LARGE))),
        (
            "stamped",
            lambda: traffic(LARGE | PUBLIC, stamped=PUBLIC & ~LARGE, count=6000).with_columns(
                outcome=pl.when(PUBLIC).then(pl.lit("approved")).otherwise("outcome"),
                approver=pl.when(PUBLIC).then(pl.lit("Sam")).otherwise("approver"),
            ),
        ),
        ("stamped", lambda: traffic(LARGE | (col("amount") < 25), stamped=col("amount") < 25)),
        ("stamped", lambda: untimed(traffic(NOBODY, risk=0)).with_columns(outcome=pl.lit("approved"))),
        ("incomplete", lambda: traffic().drop("parameters")),
        ("incomplete", lambda: traffic().with_columns(parameters=pl.lit("refund it"))),
        ("incomplete", lambda: traffic().with_columns(refusable=False)),
        ("incomplete", lambda: traffic().with_columns(outcome=col("outcome").replace("rejected", "unknown"))),
    ],
)
def test_bad_evidence_is_refused_with_its_reason(why, rows):
    advice = advice_on(rows())
    assert (advice.proposal, advice.refusal.why) == (None, why)


def test_a_stamper_who_takes_requests_at_random_leaves_the_others_evidence_standing():
    proposal = advice_on(traffic(stamped=col("coin") < 0.5, count=8000)).proposal
    assert proposal.ask_when.startswith("amount >= 1")
    assert proposal.tested < 0.3 * proposal.spared.sum()


@pytest.mark.parametrize(
    ("objects_to", "passes_refusals", "why"),
    [(0, False, None), (0.1, False, "no_separation"), (0, True, "stamped")],
)
def test_second_reviews_stand_in_for_stamped_approvals(objects_to, passes_refusals, why):
    rows = traffic(stamped=~LARGE)
    is_test = col("outcome") == "rejected"
    objects = pl.when(is_test).then(not passes_refusals).otherwise(col("luck") < objects_to)
    drawn = rows.filter(is_test | (~LARGE & (col("coin") < 0.4))).with_columns(
        draw=pl.lit("all"),
        part=pl.when(is_test).then(pl.lit("refusal")).otherwise(pl.lit("random")),
        chance=0.4,
        reviewer=pl.lit("Eve"),
        verdict=pl.when(objects).then(pl.lit("reject")).otherwise(pl.lit("approve")),
        note=pl.lit(""),
        may_be=pl.lit(["Eve"]),
    )
    assessment = assessed(rows, second=SecondReviews(drawn.select(DRAWN.names()), drawn.select(VERDICTS.names())))
    advice = Adviser(assessment, assessment.periods[0].period).at("issue_refund").advise()
    assert (advice.refusal and advice.refusal.why) == why


@pytest.mark.parametrize(
    ("gate", "why"),
    [
        ({"reversibility": "irreversible"}, "irreversible"),
        ({"ask_when": "amount >= 20"}, "in_force"),
        ({"miss_rate": 0.001}, "too_few"),
    ],
)
def test_the_settings_can_rule_advice_out(gate, why):
    assert advice_on(traffic(), gates={"issue_refund": gate}).refusal.why == why


def test_only_a_reversible_gate_is_advised_to_stop_asking():
    assert advice_on(traffic(NOBODY)).proposal.ask_when == "FALSE"
    assert advice_on(traffic(NOBODY), gates={"issue_refund": {"reversibility": "costly"}}).refusal.why == "costly"


def test_advice_on_a_gate_of_unknown_stakes_says_what_it_depends_on():
    [change] = adviser_on(traffic(), gates={}).advise().summary.changes
    assert change.what.startswith("If the action can be undone, have issue_refund ask only when amount >= 1")


def test_nothing_after_the_period_is_read():
    assert advice_on(traffic(LARGE | (col("age") > 155)), period="2025-05").proposal


def test_advice_quotes_no_text_from_outside_its_period():
    old = (col("age") < 60) & (col("audience") == "customer")
    rows = traffic(PUBLIC, count=6000, audience=pl.when(old).then(pl.lit("retired")).otherwise("audience"))
    assert "retired" in advice_on(rows, period="all").proposal.ask_when
    assert advice_on(rows).proposal.ask_when == "audience NOT IN ('customer', 'staff')"


def test_two_signatures_are_one_piece_of_evidence():
    once = traffic().with_columns(request_id="record_id")
    again = once.with_columns(col("record_id") + "b", col("opened_at", "decided_at").dt.offset_by("1h"))
    single, double = (advice_on(rows).proposal for rows in (once, pl.concat([once, again])))
    assert double.tested == pytest.approx(single.tested, rel=0.02)


@pytest.fixture(scope="module")
def adviser():
    return adviser_on(traffic())


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        ("amount >= 900", "The limit is 1%"),
        ("amout >= 150", "No request has a number called amout, so it always asks. Try amount and audience."),
        ("amount >= 0", "saves nothing"),
        ("amount >= 10", "too few to show"),
        ("amount >= 150 OR \"order\" = 'A1'", "may identify a person"),
    ],
)
def test_an_own_rule_that_fails_keeps_its_figures_and_says_why(adviser, rule, reason):
    advice = adviser.on_rule("issue_refund", rule)
    assert (advice.summary.changes, advice.gates[0].tested.ask_when) == ((), rule)
    assert reason in advice.gates[0].refusal.reason


def test_a_misspelt_gate_gets_a_hint(adviser):
    with pytest.raises(SettingsError, match=r"Did you mean issue_refund\?"):
        adviser.advise("issue_refunds")


@pytest.mark.parametrize(
    ("path", "value", "personal"),
    [
        *(
            (name, "x", True)
            for name in ("user", "customerId", "created_by", "payee.name", "to", "gender", "client_ip")
        ),
        *(("tag", value, True) for value in ("a@b.org", "Ana Ruiz", "ana", "+44 20 7946 0000", "a.brandt", "C-104233")),
        *((name, "gold", False) for name in ("customer_tier", "customer.tier", "table_name", "audience", "amount")),
    ],
)
def test_arguments_that_identify_a_person_are_known(path, value, personal):
    assert is_personal(tuple(path.split(".")), [value], {"ana"}) == personal


@settings(derandomize=True, deadline=None)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=30))
def test_round_limits_rise_and_lie_among_the_values(values):
    limits = round_limits(pl.Series(values, dtype=pl.Float64), 10)
    assert limits == sorted(set(limits))
    assert all(min(values) < limit <= max(values) for limit in limits)
