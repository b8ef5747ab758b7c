"""The signals that a gate is badly set up, staffed or recorded, however carefully people decide at it."""

from collections.abc import Mapping
from typing import ClassVar

import polars as pl
from scipy.special import bdtrc

from oversight_health.analytics.accounts import is_shared
from oversight_health.analytics.gates.baselines import RECENT_DAYS
from oversight_health.analytics.gates.gate_signal import (
    FEWEST_DECISIONS,
    SHARED_COUNTS,
    Counts,
    GateFigures,
    Raised,
    Signal,
)
from oversight_health.analytics.scope import rarely_approved
from oversight_health.analytics.wording import counted, percent

_FEWEST_TO_EXPECT_A_SAMPLE = 100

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
    raised_when = (
        "A watch when at least 2, and clearly over 1%, of the requests sampled from those that `ask_when` lets through "
        "met push-back. An alert at 3, if chance would explain that less than once in 1,000"
    )
    blind_spots = "A small sample takes months to show a small rise, and shows nothing if it is stamped"
    counts: ClassVar[Mapping[str, pl.Expr]] = {
        "sampled": pl.col("rated") & pl.col("let_through"),
        "sampled_pushbacks": pl.col("pushback") & pl.col("let_through"),
    }

    def judge(self, gate: GateFigures) -> Raised | None:
        limit = gate.demands.miss_rate

        def is_over(n: Counts, fewest: int = 2, chance: float = 0.05) -> bool:
            refused = n["sampled_pushbacks"]
            return refused >= fewest and bool(bdtrc(refused - 1, n["sampled"], limit) < chance)

        n = gate.proven(is_over, agrees=gate.now.share("sampled_pushbacks", "sampled") > limit, size="sampled")
        if not (n and gate.demands.ask_when):
            return None
        return Raised(
            "alert" if is_over(n, 3, 0.001) else "watch",
            n,
            f"People pushed back on {n.of('sampled_pushbacks', 'sampled', 'request')} that this gate's rule "
            "would let through.",
            f"The limit is {percent(limit)}.",
            "Have the agent ask about every request again, take `ask_when` out of the settings, and check what ran "
            "without a person.",
            self.counts["sampled_pushbacks"],
            ("They reached a person at random, so others like them will have run unseen.",),
            ("The rule may not have been in the agent yet, in which case nothing ran unseen.",),
        )


class RuleUnwatched(Signal):
    kind = "rule_unwatched"
    title = "Nothing measures the rule"
    raised_when = (
        "A note when a gate with an `ask_when` had 100 decisions in 92 days, and none was on a request that the rule "
        "lets through"
    )
    blind_spots = "It cannot tell whether the sample is random"

    def judge(self, gate: GateFigures) -> Raised | None:
        unseen = not gate.recent["sampled"] and gate.recent["rated"] >= _FEWEST_TO_EXPECT_A_SAMPLE
        if not (gate.demands.ask_when and unseen and gate.now["rated"]):
            return None
        return Raised(
            "info",
            gate.now,
            f"None of the {gate.recent['rated']:,} decisions in {RECENT_DAYS} days was on a request that this "
            "gate's rule would let through.",
            "Unless a random few of those still go to a person, nobody can tell when the rule lets bad ones through.",
            "Have the agent's developers use the rule as `oversight advise` exports it, and check that the records "
            "hold the arguments that it reads.",
            SHARED_COUNTS["rated"],
        )


class GateSilent(Signal):
    kind = "gate_silent"
    title = "Gone quiet or automatic"
    raised_when = (
        "A watch when people get a tenth or less of their usual requests, or automatic answers rise from 40% or less "
        "to 80% or more. A note when the period has no records"
    )
    blind_spots = (
        "A retired, renamed or month-end action looks the same. After three quiet months nothing is left to compare"
    )
    # What a gate's `ask_when` lets through is meant to stop reaching people.
    counts: ClassVar[Mapping[str, pl.Expr]] = {
        f"due_{name}": SHARED_COUNTS[name] & ~pl.col("let_through") for name in ("requests", "decisions", "automatic")
    }

    def judge(self, gate: GateFigures) -> Raised | None:
        now, before = gate.now, gate.before
        made = f"People made {counted(now['due_decisions'], 'decision')}"
        was_manual = before["due_decisions"] >= 10 and self._automated(before) <= 0.4
        if was_manual and now["due_automatic"] >= 10 and self._automated(now) >= 0.8:
            return Raised(
                "watch",
                now,
                f"{made} and rules or bots made {now['due_automatic']:,}.",
                "In the months before, people made most of them.",
                "Confirm that automating this gate was approved, and by whom.",
                self.counts["due_automatic"],
            )
        expected = self._expected(gate)
        if expected < 10 or now["due_requests"] - now["due_automatic"] > 0.1 * expected:
            return None
        return Raised(
            # A period with no record at all has more likely not been exported than gone quiet.
            "watch" if gate.last_record else "info",
            now,
            f"{made}.",
            f"At the pace of the months before, they would have made about {expected:,.0f}.",
            "Check that the action still needs approval, and that its records still reach the sources.",
            SHARED_COUNTS["requests"],
            innocent_explanations=(
                "The action may be retired or renamed, or come only at certain times of the month.",
            ),
            # The period has few records or none, so the finding cites those that the gate used to have.
            cites_in=gate.period.trailing(gate.period.days + RECENT_DAYS),
        )

    def _automated(self, n: Counts) -> float:
        return n["due_automatic"] / max(n["due_automatic"] + n["due_decisions"], 1)

    def _expected(self, gate: GateFigures) -> float:
        """Decisions at the earlier daily rate, over as much of the period as the records cover."""
        first = gate.period.first
        days = ((gate.last_record or min(gate.period.last, gate.today)) - first).days + 1
        # A gate that is seldom used has no daily rate, and a weekend at the start of a period is not silence.
        if not gate.before_start or gate.before["active_days"] < 5 or (gate.last_record and days < 5):
            return 0
        return gate.before["due_decisions"] / (first - gate.before_start).days * days


class EvidenceLost(Signal):
    kind = "evidence_lost"
    title = "The records say less than they did"
    raised_when = (
        "A watch when a tenth or fewer of 20 or more decisions give the approver, or times to the second, and at least "
        "half did in the 92 days before"
    )
    blind_spots = "After about two months the gap is the norm, and is only a `missing_evidence` note"
    counts: ClassVar[Mapping[str, pl.Expr]] = {
        "with_times": pl.col("decision")
        & (pl.col("time_precision") == "second")
        & pl.coalesce("wait_seconds", "open_seconds").is_not_null(),
    }
    _SAYING: ClassVar[Mapping[str, str]] = {"named": "who decided", "with_times": "how long they took"}

    def judge(self, gate: GateFigures) -> Raised | None:
        now, before = gate.now, gate.before
        lost = [it for it in self._SAYING if now.share(it, "decisions") <= 0.1 and before.share(it, "decisions") >= 0.5]
        if not lost or min(now["decisions"], before["decisions"]) < FEWEST_DECISIONS:
            return None
        usual = min(before.share(it, "decisions") for it in lost)
        return Raised(
            "watch",
            now,
            f"Few or none of the {now['decisions']:,} decisions say {' or '.join(self._SAYING[it] for it in lost)}.",
            f"In the months before, {percent(usual)} did.",
            "Look in the newest records for a column that was renamed, emptied or rounded to the minute, and correct "
            "the export or `columns` in the settings.",
            SHARED_COUNTS["decisions"] & ~pl.all_horizontal({**SHARED_COUNTS, **self.counts}[it] for it in lost),
            ("Rubber-stamping that the earlier records would have shown can now go unseen.",),
        )


class RarelyApproved(Signal):
    kind = "rarely_approved"
    title = "Next to nothing is approved"
    raised_when = (
        "A note when a tenth or fewer of 10 or more decisions were approvals. The answers have probably been misread, "
        "so the gate cannot pass"
    )
    blind_spots = "A gate where people edit every draft looks the same"

    def judge(self, gate: GateFigures) -> Raised | None:
        if not (n := seems_misread(gate)):
            return None
        return Raised(
            "info",
            n,
            f"Only {n.of('approved', 'rated', 'decision')} were approved unchanged.",
            "A working gate approves far more, so the answers have probably been misread.",
            CHECK_THE_ANSWERS,
            SHARED_COUNTS["pushbacks"],
            ("Until that is settled, they do not count as push-back for the gate or for any person.",),
            ("The agent's requests here may really be that poor, or be drafts that people edit.",),
        )


def seems_misread(gate: GateFigures) -> Counts | None:
    # A good `ask_when` leaves mostly refusals. Approvals of what it lets through show that answers are read right.
    refused = gate.recent["sampled_pushbacks"]
    if (approved := gate.recent["sampled"] - refused) >= 3 and approved > refused:
        return None
    agrees = 2 * gate.now["approved"] < gate.now["rated"]
    return gate.proven(lambda n: rarely_approved(n["approved"], n["rated"]), agrees=agrees, size="rated")


class Unanswered(Signal):
    kind = "unanswered"
    title = "Requests go unanswered"
    raised_when = "A watch when at least 5 requests, and clearly over 20%, expired or were abandoned"
    blind_spots = "Requests that stay open are `stale_pending` instead"

    def judge(self, gate: GateFigures) -> Raised | None:
        limit = gate.threshold["unanswered_share"]
        n = gate.proven(
            lambda n: n["unanswered"] >= 5 and n.low("unanswered", "ended") > limit,
            agrees=gate.now.share("unanswered", "ended") > limit,
            size="requests",
        )
        if not n:
            return None
        return Raised(
            "watch",
            n,
            f"{n.of('unanswered', 'ended', 'request')} expired or were abandoned with no answer.",
            gate.against("unanswered_share"),
            "Check that requests reach someone on duty, and what happens to the action when nobody answers.",
            SHARED_COUNTS["unanswered"],
            innocent_explanations=("People may refuse by letting a request lapse.",),
        )


class Concentration(Signal):
    kind = "concentration"
    title = "One person decides most requests"
    raised_when = (
        "A watch when one person made clearly over 50% of 30 or more decisions, or 75% where two people decide. A note "
        "when there is only one approver"
    )
    blind_spots = "A shared account looks like one person, and one person under two names looks like two"
    tell = "top_approver_share"

    def judge(self, gate: GateFigures) -> Raised | None:
        limit = gate.threshold["top_approver_share"]
        n = gate.proven(
            lambda n: n["named"] >= FEWEST_NAMED and n.low("top", "named") > limit,
            agrees=gate.now.share("top", "named") > limit,
            size="named",
        )
        if not n:
            return None
        sole = gate.recent["approvers"] == 1
        top_approver = gate.now_top_approver if n is gate.now else gate.recent_top_approver
        effective = gate.now_effective_approvers if n is gate.now else gate.recent_effective_approvers
        if shared := is_shared(top_approver or ""):
            next_step = "Give each person their own account, so that the records show who decides."
        elif gate.gate:
            next_step = gate.who_could_share(gate.period.label, gate.gate, top_approver)
        elif sole:
            next_step = "Name a second approver, for cover and a second opinion."
        else:
            next_step = "Spread the work across the rota."
        named = " with a named approver" if n["named"] < n["decisions"] else ""
        return Raised(
            "info" if sole else "watch",
            n,
            f"One {'shared account' if shared else 'person'} made {percent(n.share('top', 'named'))} of "
            f"{counted(n['named'], 'decision')}{named}.",
            gate.against("top_approver_share"),
            next_step,
            SHARED_COUNTS["decisions"] & (pl.col("approver") == top_approver),
            (f"It is as if {effective:.1f} people shared the work equally.",) if effective and not sole else (),
            ("It is about the rota, and says nothing of how carefully that person decides.",),
            title="One account decides most requests" if shared else None,
        )


class ThinRequest(Signal):
    kind = "thin_request"
    title = "Requests show too little to judge"
    raised_when = (
        "A watch when at least 10 requests, and over half, showed under 8 words at an `irreversible` or `costly` gate. "
        "A note if the gate's `reversibility` is not set"
    )
    blind_spots = "A long request can still leave out the amount. A log may keep only the title of a fuller screen"
    counts: ClassVar[Mapping[str, pl.Expr]] = {
        "shown": _IS_SHOWN,
        "thin": _IS_SHOWN & (pl.col("shown_words") < _THIN_WORDS),
    }

    def judge(self, gate: GateFigures) -> Raised | None:
        n, stakes = gate.now, gate.demands.reversibility
        if gate.gate is None or stakes == "reversible" or n["thin"] < 10 or 2 * n["thin"] <= n["shown"]:
            return None
        return Raised(
            "watch" if stakes else "info",
            n,
            f"{n['thin']:,} of {n['shown']:,} requests showed the approver fewer than {_THIN_WORDS} words.",
            "It takes about that many just to name an action, its object and an amount.",
            "Show what the action does, to whom, for how much, why the agent wants it, and whether it can be undone.",
            self.counts["thin"],
            () if stakes else ('If the action is trivial, set `reversibility = "reversible"` for this gate.',),
            ("The source may keep only a title, while approvers saw more on another screen.",),
        )
