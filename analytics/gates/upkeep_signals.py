"""The signals that a gate is badly set up, staffed or recorded, however carefully people decide at it."""

from collections.abc import Mapping
from typing import ClassVar

import polars as pl
from scipy.special import bdtrc

from oversight_health.analytics.accounts import is_shared
from oversight_health.analytics.gates.baselines import RECENT_DAYS
from oversight_health.analytics.gates.gate_signal import (
    IS_QUEUE,
    SHARED_COUNTS,
    Case,
    Rule,
    Signal,
    Window,
    Words,
    before,
    closed,
    now,
    now_or_recently,
    only_recently,
    recent,
    severity,
    threshold,
)
from oversight_health.analytics.intervals import share, tail, wilson_low
from oversight_health.analytics.scope import rarely_approved
from oversight_health.analytics.wording import counted, percent

_FEWEST_TO_EXPECT_A_SAMPLE = 100
# Null at a gate that has no rule.
_MISS_RATE = pl.col("miss_rate")

FEWEST_NAMED = 30
# A sentence that names an action, its object and an amount takes about this many words.
_THIN_WORDS = 8
_IS_SHOWN = pl.col("decision") & pl.col("shown_recorded") & pl.col("shown_words").is_not_null()

CHECK_THE_ANSWERS = (
    "Compare a few records with the source, and say what its answers mean under `outcomes` in the settings."
)


class RuleGoneBad(Signal):
    kind = "rule_gone_bad"
    title = "The rule lets through what people refuse"
    needs = "An `ask_when`, the requests' arguments, and a random share that still goes to a person"
    raised_when = (
        "`watch`: of the requests that the rule would let through, 2 or more met push-back, and clearly over 1% "
        "(exact binomial test, p < 0.05). `alert`: 3 or more, and p < 0.001"
    )
    blind_spots = "A small share takes months to show a small rise. If the share is stamped, it shows nothing"
    counts: ClassVar[Mapping[str, pl.Expr]] = {
        "sampled": pl.col("rated") & pl.col("let_through"),
        "sampled_pushbacks": pl.col("pushback") & pl.col("let_through"),
    }

    def rule(self) -> Rule:
        limit = _MISS_RATE.fill_null(1)

        def proven(n: Window, fewest: int = 2, chance: float = 0.05) -> pl.Expr:
            refused = n("sampled_pushbacks")
            return (refused >= fewest) & (
                tail(bdtrc, (refused - 1).clip(0).cast(pl.Float64), n("sampled"), limit) < chance
            )

        over = share(now("sampled_pushbacks"), now("sampled")) > limit
        holds = now_or_recently(proven, over, "sampled") & _MISS_RATE.is_not_null()
        pooled = only_recently(holds, proven)
        beyond_doubt = pl.when(pooled).then(proven(recent, 3, 0.001)).otherwise(proven(now, 3, 0.001))
        return Rule(severity(alert=holds & beyond_doubt, watch=holds), pooled, {"miss_rate": limit})

    def words(self, case: Case) -> Words:
        return Words(
            f"People pushed back on {case.of('sampled_pushbacks', 'sampled', 'request')} that this gate's rule "
            "would let through.",
            f"The limit is {percent(case.row.details['miss_rate'])}.",
            "Have the agent ask about every request again, take `ask_when` out of the settings, and check what ran "
            "without a person.",
            self.counts["sampled_pushbacks"],
            ("They reached a person at random, so others like them will have run unseen.",),
            ("The rule may not have been in the agent yet, in which case nothing ran unseen.",),
        )


class RuleUnwatched(Signal):
    kind = "rule_unwatched"
    title = "Nothing measures the rule"
    needs = "An `ask_when`"
    raised_when = "`info`: none of 100 or more decisions in 92 days was on a request that the rule would let through"
    blind_spots = "A share that is not drawn at random passes for one that is"

    def rule(self) -> Rule:
        unseen = _MISS_RATE.is_not_null() & (recent("sampled") == 0) & (recent("rated") >= _FEWEST_TO_EXPECT_A_SAMPLE)
        return Rule(severity(info=unseen & (now("rated") > 0)))

    def words(self, case: Case) -> Words:
        return Words(
            f"None of the {case.row.recent['rated']:,} decisions in {RECENT_DAYS} days was on a request that this "
            "gate's rule would let through.",
            "A small random share should be, or nobody can tell when the rule goes bad.",
            "Give the agent the predicate that `oversight advise` exports, and check that the records hold the "
            "arguments that the rule reads.",
            SHARED_COUNTS["rated"],
        )


class GateSilent(Signal):
    kind = "gate_silent"
    title = "Gone quiet or automatic"
    needs = "Decisions in the 92 days before"
    raised_when = (
        "`watch`: people get a tenth or less of the 10 or more requests that those days would give, or rules go from "
        "at most 40% to at least 80% of the answers. `info`: the period has no record at all"
    )
    blind_spots = (
        "A retired, renamed or month-end action looks the same. After three quiet months nothing is left to compare"
    )
    # What a gate's `ask_when` lets through is meant to stop reaching people.
    counts: ClassVar[Mapping[str, pl.Expr]] = {
        f"due_{name}": SHARED_COUNTS[name] & ~pl.col("let_through") for name in ("requests", "decisions", "automatic")
    }

    def rule(self) -> Rule:
        def days_in(day: pl.Expr) -> pl.Expr:
            return (day - pl.col("first")).dt.total_days()

        def automated(n: Window) -> pl.Expr:
            return share(n("due_automatic"), n("due_automatic") + n("due_decisions"))

        # The earlier daily rate, over as much of the period as the records cover.
        last_record = pl.col("last_day").max().over("period")
        daily = before("due_decisions") / -days_in(pl.col("before_start"))
        expected = daily * (days_in(last_record.fill_null(pl.col("last"))) + 1)
        # A weekend or a short holiday at the start of a period is not silence.
        regular = (pl.col("before_active_days") >= 5) & (expected >= 10) & (days_in(last_record).fill_null(7) >= 4)
        quiet = regular & (now("due_requests") - now("due_automatic") <= 0.1 * expected)
        taken_over = (
            (now("due_automatic") >= 10)
            & (automated(now) >= 0.8)
            & (before("due_decisions") >= 10)
            & (automated(before) <= 0.4)
        )
        # A period with no record at all has more likely not been exported than gone quiet.
        has_records = now("requests").sum().over("period") > 0
        return Rule(
            severity(watch=(quiet | taken_over) & has_records, info=quiet),
            details={"taken_over": taken_over, "expected": expected},
        )

    def words(self, case: Case) -> Words:
        made = f"People made {counted(case['due_decisions'], 'decision')}"
        if case.row.details["taken_over"]:
            return Words(
                f"{made} and rules or bots made {case['due_automatic']:,}.",
                "In the months before, people made most of them.",
                "Confirm that automating this gate was approved, and by whom.",
                self.counts["due_automatic"],
            )
        return Words(
            f"{made}.",
            f"The months before would give about {case.row.details['expected']:,.0f}.",
            "Check that the action still needs approval, and that its records still reach the sources.",
            SHARED_COUNTS["requests"],
            innocent_explanations=(
                "The action may be retired or renamed, or come only at certain times of the month.",
            ),
            # The period has few records or none, so the finding cites those that the gate used to have.
            cites_in=case.period.trailing(case.period.days + RECENT_DAYS),
        )


class RarelyApproved(Signal):
    kind = "rarely_approved"
    title = "Next to nothing is approved"
    needs = "10 decisions"
    raised_when = (
        "`info`: a tenth or fewer were approved unchanged. The answers have probably been misread, so neither the "
        "gate nor the whole queue is `clear`, and for people they count as unknown"
    )
    blind_spots = "A gate where people edit every draft looks the same"

    def rule(self) -> Rule:
        def proven(n: Window) -> pl.Expr:
            return rarely_approved(n("approved"), n("rated"))

        # A good `ask_when` leaves mostly refusals. Approvals of what it lets through show that answers are read right.
        approved_by_chance = recent("sampled") - recent("sampled_pushbacks")
        is_sifted = (approved_by_chance >= 3) & (approved_by_chance > recent("sampled_pushbacks"))
        holds = now_or_recently(proven, 2 * now("approved") < now("rated"), "rated") & ~is_sifted
        # A misread gate's refusals would otherwise pass for the whole queue's push-back.
        misread = holds | (IS_QUEUE & holds.any().over("period"))
        return Rule(severity(info=holds), only_recently(holds, proven), {"seems_misread": misread})

    def words(self, case: Case) -> Words:
        return Words(
            f"Only {case.of('approved', 'rated', 'decision')} were approved unchanged.",
            "A working gate approves far more, so the answers have probably been misread.",
            CHECK_THE_ANSWERS,
            SHARED_COUNTS["pushbacks"],
            ("Until that is settled, they do not count as push-back for the gate or for any person.",),
            ("The agent's requests here may really be that poor, or be drafts that people edit.",),
        )


class Unanswered(Signal):
    kind = "unanswered"
    title = "Requests go unanswered"
    needs = "Requests that got no answer"
    raised_when = "`watch`: 5 or more, and clearly over 20%, expired or were abandoned"
    blind_spots = "Requests that stay open are `stale_pending` instead"

    def rule(self) -> Rule:
        limit = threshold("unanswered_share")

        def proven(n: Window) -> pl.Expr:
            return (n("unanswered") >= 5) & (wilson_low(n("unanswered"), closed(n)) > limit)

        holds = now_or_recently(proven, share(now("unanswered"), closed(now)) > limit, "requests")
        return Rule(severity(watch=holds), only_recently(holds, proven))

    def words(self, case: Case) -> Words:
        ended = case["unanswered"] + case["rated"] + case["unknown"]
        return Words(
            f"{case['unanswered']:,} of {counted(ended, 'request')} ({percent(case['unanswered'] / ended)}) "
            "expired or were abandoned with no answer.",
            case.against("unanswered_share"),
            "Check that requests reach someone on duty, and what happens to the action when nobody answers.",
            SHARED_COUNTS["unanswered"],
            innocent_explanations=("People may refuse by letting a request lapse.",),
        )


class Concentration(Signal):
    kind = "concentration"
    title = "One person decides most requests"
    needs = "30 decisions that name an approver"
    raised_when = "`watch`: one person made clearly over 50%, or 75% where two people decide. `info`: a sole approver"
    blind_spots = "Shared accounts, and one person under two names"
    tell = "top_approver_share"

    def rule(self) -> Rule:
        limit = threshold("top_approver_share")

        def proven(n: Window) -> pl.Expr:
            return (n("named") >= FEWEST_NAMED) & (wilson_low(n("top"), n("named")) > limit)

        holds = now_or_recently(proven, share(now("top"), now("named")) > limit, "named")
        return Rule(severity(watch=holds & (recent("approvers") > 1), info=holds), only_recently(holds, proven))

    def words(self, case: Case) -> Words:
        row, sole = case.row, case.row.recent["approvers"] == 1
        top_approver = row.recent_top_approver if case.pooled else row.top_approver
        effective = row.recent_effective_approvers if case.pooled else row.effective_approvers
        if shared := is_shared(top_approver or ""):
            next_step = "Give each person their own account, so that the records show who decides."
        elif row.gate:
            next_step = case.who_could_share(row.period, row.gate, top_approver)
        elif sole:
            next_step = "Name a second approver, for cover and a second opinion."
        else:
            next_step = "Spread the work across the rota."
        named = " with a named approver" if case["named"] < case["decisions"] else ""
        return Words(
            f"One {'shared account' if shared else 'person'} made {percent(case['top'] / case['named'])} of "
            f"{counted(case['named'], 'decision')}{named}.",
            case.against("top_approver_share"),
            next_step,
            SHARED_COUNTS["decisions"] & (pl.col("approver") == top_approver),
            (f"In effect, {effective:.1f} people share the work.",) if effective and not sole else (),
            ("It is about the rota, and says nothing of how carefully that person decides.",),
            title="One account decides most requests" if shared else None,
        )


class ThinRequest(Signal):
    kind = "thin_request"
    title = "Requests show too little to judge"
    needs = "What was `shown`"
    raised_when = (
        "10 or more of a gate's requests, and over half, showed under 8 words: `watch` at an `irreversible` or "
        "`costly` gate, `info` at an unmarked one, nothing at a `reversible` one"
    )
    blind_spots = "A long request can still leave out the amount. A log may keep only the title of a fuller screen"
    counts: ClassVar[Mapping[str, pl.Expr]] = {
        "shown": _IS_SHOWN,
        "thin": _IS_SHOWN & (pl.col("shown_words") < _THIN_WORDS),
    }

    def rule(self) -> Rule:
        holds, stakes = ~IS_QUEUE & (now("thin") >= 10) & (2 * now("thin") > now("shown")), pl.col("reversibility")
        return Rule(severity(watch=holds & (stakes != "reversible"), info=holds & stakes.is_null()))

    def words(self, case: Case) -> Words:
        trivial = 'If the action is trivial, set `reversibility = "reversible"` for this gate.'
        return Words(
            f"{case['thin']:,} of {case['shown']:,} requests showed the approver fewer than {_THIN_WORDS} words.",
            "It takes about that many just to name an action, its object and an amount.",
            "Show what the action does, to whom, for how much, why the agent wants it, and whether it can be undone.",
            self.counts["thin"],
            () if case.row.reversibility else (trivial,),
            ("The source may keep only a title, while approvers saw more on another screen.",),
        )
