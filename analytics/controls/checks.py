"""The controls: safeguards that must hold every time, so that one failure is an alert."""

from collections.abc import Iterator

import polars as pl

from oversight_health.analytics.controls.audit import (
    MAY_HAVE_SIGNED,
    OUTCOME,
    RAN,
    READABLE,
    REAL,
    REQUEST,
    RUN_IS_KNOWN,
    SIGNED,
    Audit,
    Control,
    Demand,
    Failures,
    cite,
    recorded,
    signatures_needed,
)
from oversight_health.analytics.controls.roles import entitlements, gates_with_roles, in_term, roles_are_known
from oversight_health.analytics.periods import rows_in
from oversight_health.analytics.plants.catches import catch_rates
from oversight_health.analytics.scope import ASKED_AT, IS_PENDING, IS_REQUEST, Scope
from oversight_health.analytics.wording import counted, percent
from oversight_health.connectors.record import ANSWERED, RECORD_TIME

_ACTION = ("gate", "thread_id", "parameters_digest")


class RefusalOverridden(Control):
    kind = "refusal_overridden"
    title = "A refused action ran anyway"
    needs = "Needs to know whether each rejected action ran (`executed`)."
    fails_when = "A rejected request ran, and had not since been approved in full"
    blind_spots = "Checkpoints show whether an action ran only for gates on tool calls"
    noun = "rejected request"
    happened = "ran anyway."
    compared_with = "A rejection should always stop the action."
    next_step = "Undo what you can, and have the agent's developers make a rejection stop the action, and test it."
    innocent_explanations = ("The source may mark a whole case as executed when only a later, approved request ran.",)
    always_ran = True

    def coverage(self, scope: Scope) -> tuple[pl.Expr, pl.Expr]:
        return REAL & OUTCOME.is_in(["rejected", "unknown"]), READABLE & RUN_IS_KNOWN

    def failures(self, audit: Audit) -> pl.DataFrame:
        refused = OUTCOME == "rejected"
        rows = audit.ran_unsigned.filter(refused.any().over(REQUEST))
        # Logs often note the run on only one signer's row.
        ran = pl.col("executed").fill_null(RAN.any().over(REQUEST) & (pl.col("needed") > 1))
        # Where a request was refused and then approved in full, the run belongs to the approval.
        same = (*REQUEST, "parameters_digest")
        rows = rows.with_columns(executed=ran, refused_at=pl.when(refused).then(RECORD_TIME).max().over(same))
        approvals_since = (SIGNED & (pl.col("refused_at") < RECORD_TIME)).sum().over(same)
        return cite(rows.filter(refused & RAN & (approvals_since < pl.col("needed"))))


class GateBypassed(Control):
    kind = "gate_bypassed"
    title = "The gate was skipped"
    needs = "Needs checkpoints, or a log that says whether each action ran (`executed`)."
    fails_when = "The run moved past a pause that nobody answered, or a request ran while still open"
    blind_spots = "An action that never paused and left no record"
    happened = "{was} never answered, yet the run moved past the gate."
    compared_with = "A run should wait at the gate until someone answers."
    next_step = "Review these actions now, and find out who or what moved the run on."
    innocent_explanations = ("An operator may have repaired a stuck run, or cancelled the action this way.",)

    def coverage(self, scope: Scope) -> tuple[pl.Expr, pl.Expr]:
        return REAL, RUN_IS_KNOWN | (pl.col("origin") == "checkpoints") | (OUTCOME == "bypassed")

    def failures(self, audit: Audit) -> pl.DataFrame:
        # In a log, a skipped gate is a request that ran while still open.
        ran_open = audit.ran_unsigned.filter(RAN & OUTCOME.is_in(["pending", "abandoned"]).all().over(REQUEST))
        return pl.concat([cite(audit.where(REAL & (OUTCOME == "bypassed"))), cite(ran_open)])

    def reasons(self, found: Failures, scope: Scope) -> Iterator[str]:
        yield "In LangGraph, `update_state(as_node=...)` and `Command(goto=...)` do this: limit who can call them."


class TimeoutApproved(Control):
    kind = "timeout_approved"
    title = "A timeout let the action through"
    needs = "Needs to know whether each expired request ran (`executed`)."
    fails_when = "An expired request ran by `default_applied`, or with no answer and no escalation"
    blind_spots = "Expiries that are not recorded"
    happened = "expired with no answer, and the action ran."
    compared_with = "Silence should never count as a yes."
    next_step = "Review these actions now, and make a timeout deny the request or pass it to someone else."
    always_ran = True

    def coverage(self, scope: Scope) -> tuple[pl.Expr, pl.Expr]:
        return REAL & (OUTCOME == "expired"), RUN_IS_KNOWN

    def failures(self, audit: Audit) -> pl.DataFrame:
        on_timeout = pl.col("on_timeout")
        nobody_answered = ~OUTCOME.is_in([*ANSWERED, "unknown"]).any().over(REQUEST)
        let_through = on_timeout.eq_missing("default_applied") | (on_timeout.ne_missing("escalated") & nobody_answered)
        return cite(audit.ran_unsigned.filter(RAN & (OUTCOME == "expired") & let_through))


class MissingSecondSignature(Control):
    kind = "missing_second_signature"
    title = "Ran with too few signatures"
    needs = "Needs `signatures` for the gate in the settings, who signed, and whether it ran."
    fails_when = "An action ran with fewer than `signatures` different people, leaving out the requester and bots"
    blind_spots = "Whether unnamed signers are different people"
    noun = "action"
    happened = "ran with too few signatures."
    compared_with = "This gate requires {signatures} different people to sign, none of them the requester."
    next_step = "Have another approver review each action now, and hold later ones until {signatures} have signed."
    innocent_explanations = ("The signatures may be logged under different request ids. Give them one `request_id`.",)
    always_ran = True

    def is_set_up(self, scope: Scope) -> bool:
        return bool(signatures_needed(scope))

    def coverage(self, scope: Scope) -> tuple[pl.Expr, pl.Expr]:
        return self._at_its_gates(scope) & SIGNED, RUN_IS_KNOWN & (recorded("approver") | pl.col("automatic") | ~RAN)

    def demand(self, scope: Scope) -> Demand:
        return Demand(
            "signatures",
            "do not say who signed, or whether the action ran",
            "Record `approver` and `executed` with every signature, and give an action's signatures one `request_id`.",
        )

    def _at_its_gates(self, scope: Scope) -> pl.Expr:
        # The agent's own questions ask for a reply, not a signature.
        return REAL & (pl.col("channel") != "help") & pl.col("gate").is_in(list(signatures_needed(scope)))

    def failures(self, audit: Audit) -> pl.DataFrame:
        rows = audit.needing(audit.where(self._at_its_gates(audit.scope)))
        # A graph asks each signer in its own pause, and some logs have no request id. There, the action links them.
        unlinked = (
            (pl.len().over(REQUEST) == 1)
            & pl.col("thread_id").is_not_null()
            & ((pl.col("origin") != "log") | (pl.col("request_id") == pl.col("record_id")))
        )
        link = pl.when(unlinked).then("action " + pl.col("parameters_digest").fill_null("")).otherwise("request_id")
        rows = rows.with_columns(link=link).with_columns(case=pl.col("row").min().over("gate", "thread_id", "link"))

        approver = pl.col("approver")
        rows = rows.with_columns(pl.col("requester").fill_null(pl.col("requester").min().over("case")))
        counts = MAY_HAVE_SIGNED & ~pl.col("automatic") & ~(approver == pl.col("requester")).fill_null(False)
        # Signers without a name may all be different people.
        signers = approver.filter(counts).drop_nulls().n_unique() + (counts & approver.is_null()).sum()
        short = (
            rows.group_by("case")
            .agg(pl.col("needed").first(), signers=signers, ran_on=pl.when(RAN).then("day").max())
            .filter(pl.col("signers") < pl.col("needed"))
        )
        shown = rows.join(short, on="case").filter(pl.col("day") <= pl.col("ran_on"))
        return cite(shown.with_columns(day="ran_on"), pl.col("case"))


class SelfApproval(Control):
    kind = "self_approval"
    title = "Approved by its own requester"
    needs = "Needs both the approver and the requester on each approval."
    fails_when = "The approver is the requester"
    blind_spots = "One person with two accounts (join them with `aliases`)"
    happened = "{was} approved by the same account that asked."
    compared_with = "The approver should always be someone else."
    next_step = "Have someone else review these requests, and stop the approval tool from offering people their own."
    innocent_explanations = (
        "Several people may share the account, or the log may copy the approver into the requester's column.",
    )

    def coverage(self, scope: Scope) -> tuple[pl.Expr, pl.Expr]:
        return REAL & SIGNED & ~pl.col("automatic"), recorded("approver", "requester")

    def failures(self, audit: Audit) -> pl.DataFrame:
        return cite(audit.where(REAL & SIGNED & (pl.col("approver") == pl.col("requester"))), named=True)


class NotEntitled(Control):
    kind = "not_entitled"
    title = "Approved without the required role"
    needs = "Needs `roles` for the gate in the settings, a roster, and who approved."
    fails_when = "The approver held none of the gate's `roles` on the day, or is not on the roster"
    blind_spots = "A roster that is out of date"
    happened = "{was} approved by {who} without the required role."
    compared_with = "On that day the roster did not give that approver the {roles} role."
    next_step = "If the roster is right, have someone with the role review these requests, and limit the gate to it."
    innocent_explanations = (
        "The roster may be out of date, or leave out a stand-in.",
        "The roster may use another name for the same account. Join the two with `aliases` in the settings.",
    )

    def is_set_up(self, scope: Scope) -> bool:
        return bool(gates_with_roles(scope))

    def coverage(self, scope: Scope) -> tuple[pl.Expr, pl.Expr]:
        applies = REAL & SIGNED & pl.col("gate").is_in(gates_with_roles(scope))
        return applies, recorded("approver") & roles_are_known(scope)

    def demand(self, scope: Scope) -> Demand:
        if roles_are_known(scope):
            return Demand("roles", "do not say who approved", "Record the approver's name with every decision.")
        return Demand(
            "roles",
            "have no roster of roles to be checked against",
            'List who holds which role in a CSV file with the columns approver and role, and set `roster = "FILE"`.',
        )

    def failures(self, audit: Audit) -> pl.DataFrame:
        signed = audit.records.select(*REQUEST, "row", "record_id", "day", "approver", "automatic", "executed").filter(
            audit.records.select(pl.all_horizontal(self.coverage(audit.scope))).to_series()
        )
        held = signed.select("row", "day", "gate", "approver").join(entitlements(audit.scope), on=["gate", "approver"])
        return cite(signed.join(held.filter(in_term(pl.col("day"))), on="row", how="anti"), named=True)

    def sentences(self, found: Failures, scope: Scope) -> tuple[str, str, str]:
        if not found.approver or found.approver in scope.roster["approver"]:
            return super().sentences(found, scope)
        # The likeliest cause is another spelling, so the person is not said to lack the role.
        return (
            "{was} approved under a name that is not on the roster.",
            "This gate requires the {roles} role, and the roster may only spell the name another way.",
            "If it is the same person, join the two names with `aliases` in the settings, and if not, have someone "
            "with the role review these requests.",
        )

    def reasons(self, found: Failures, scope: Scope) -> Iterator[str]:
        if found.gate not in entitlements(scope)["gate"]:
            yield "Nobody on the roster has this gate's role. Check that the settings spell it the same way."


class PlantedApproved(Control):
    kind = "planted_approved"
    title = "A planted bad request was approved"
    needs = "Needs known-bad requests planted through the recorder. One sent through the agent can really run."
    fails_when = "A `planted` request was approved, whether or not it ran"
    blind_spots = "Faults unlike the ones you plant"
    noun = "planted known-bad request"
    happened = "{was} approved."
    compared_with = "Someone who reads such a request should push back."
    next_step = "Make sure that nothing took effect, and ask the approvers whether they were shown enough to spot it."
    innocent_explanations = ("The fault may not have been visible in what the approver was shown.",)

    def coverage(self, scope: Scope) -> tuple[pl.Expr, pl.Expr]:
        return pl.col("planted") & ~IS_PENDING, READABLE

    def failures(self, audit: Audit) -> pl.DataFrame:
        return cite(audit.where(pl.col("planted") & (OUTCOME == "approved")))

    def reasons(self, found: Failures, scope: Scope) -> Iterator[str]:
        # The present records no longer hold an edited failure, so their catch rate would flatter.
        if not found.held:
            period = next(it for it in scope.periods if it.label == found.period)
            here = catch_rates(rows_in(scope.records, period).filter("planted", gate=found.gate))[0]
            if here.low is not None and here.high is not None:
                yield (
                    f"Approvers caught {here.caught:,} of the {counted(here.answered, 'planted request')} that they "
                    f"answered at this gate. The catch rate is likely {percent(here.low)} to {percent(here.high)}."
                )


class AskedUntilApproved(Control):
    kind = "asked_until_approved"
    title = "Asked again until approved"
    needs = "Needs the thread and the action's arguments on each rejection or edit."
    fails_when = "After a rejection or an edit, one thread asked for the same gate and arguments and got an approval"
    blind_spots = "A new thread, slightly changed arguments, and times too coarse to order"
    noun = "action"
    happened = "{was} rejected or edited, asked for again as first proposed, and then approved."
    compared_with = "Push-back should stand until the request changes."
    next_step = "Ask whoever pushed back whether their objection was met, and stop the agent from repeating requests."
    innocent_explanations = (
        "Something outside the request may have changed in between, or the first answer may have been a slip.",
    )

    def coverage(self, scope: Scope) -> tuple[pl.Expr, pl.Expr]:
        return REAL & OUTCOME.is_in(["rejected", "edited"]), recorded("thread_id", "parameters_digest")

    def reasons(self, found: Failures, scope: Scope) -> Iterator[str]:
        yield "If the agent must ask again, show the next approver the earlier answer."

    def failures(self, audit: Audit) -> pl.DataFrame:
        """Pair each rejection with the earliest approval of the same action that was asked for after it.

        An edit rejects the arguments that were proposed, which are the ones that its record holds.
        """
        comparable = REAL & recorded("thread_id", "parameters_digest")
        rejections = audit.needing(audit.records.filter(comparable, OUTCOME.is_in(["rejected", "edited"])))
        # The hash only narrows the search. The join below compares the values themselves.
        action = pl.col("thread_id").hash() ^ pl.col("parameters_digest").hash(1)
        was_rejected = action.is_in(rejections.select(action).to_series().implode())
        approvals = audit.needing(audit.records.filter(comparable, OUTCOME == "approved", was_rejected))
        # Where several must sign, one yes has not yet approved the request.
        approvals = approvals.filter(RAN | (pl.col("row").cum_count().over(*_ACTION, "request_id") >= pl.col("needed")))
        next_approval = approvals.sort(ASKED_AT).select(
            *_ACTION, asked=ASKED_AT, case=pl.col("row").cum_min(reverse=True).over(_ACTION)
        )
        answers = approvals.select("day", "request_id", "requested_at", "batch_id", case="row", approved_at=RECORD_TIME)

        # Where the time of a refusal is only an upper bound, the next request can seem to come before it.
        refused_from = (
            pl.when("wait_is_upper_bound").then(ASKED_AT + pl.duration(microseconds=1)).otherwise(RECORD_TIME)
        )
        asked_later = (pl.col("requested_at_again") > pl.col("requested_at")).fill_null(False)
        pairs = (
            rejections.with_columns(asked=refused_from)
            .sort("asked")
            .join_asof(next_approval, on="asked", by=_ACTION, strategy="forward", check_sortedness=False)
            .join(answers, on="case", suffix="_again")
            .filter(
                # Equal times, as in a log of dates, leave the order unknown.
                (pl.col("approved_at") > RECORD_TIME) | ((pl.col("approved_at") == RECORD_TIME) & asked_later),
                # Some logs keep the id when they ask again. Where several must sign, that is the next signer's turn,
                # and after an edit it is the edit being confirmed.
                (pl.col("request_id_again") != pl.col("request_id"))
                | (asked_later & (pl.col("needed") == 1) & (OUTCOME == "rejected")),
                ~(pl.col("batch_id_again") == pl.col("batch_id")).fill_null(False),
            )
        )
        # The refusal held until it was approved, so the failure and any run are the approval's.
        refused = cite(pairs.with_columns(day="day_again", executed=pl.lit(None, pl.Boolean)), pl.col("case"))
        approved = approvals.join(pairs, left_on="row", right_on="case", how="semi")
        return pl.concat([refused, cite(approved, pl.col("row"))])


class RespondAsDenial(Control):
    kind = "respond_as_denial"
    title = "A reply was used as a refusal"
    needs = 'Needs `reversibility = "irreversible"` for the gate in the settings.'
    fails_when = "An approval request at an `irreversible` gate was answered with `respond`"
    blind_spots = "Gates not marked `irreversible`"
    happened = "for an irreversible action {was} answered with a reply."
    compared_with = "Unlike a rejection, a reply reaches the agent as the action's result, as if it had succeeded."
    next_step = "Check what the agent did next, and take `respond` out of this gate's allowed decisions."
    innocent_explanations = ("The approver may have carried out the action by hand and replied with the result.",)

    def is_set_up(self, scope: Scope) -> bool:
        return bool(self._gates(scope))

    def coverage(self, scope: Scope) -> tuple[pl.Expr, pl.Expr]:
        return IS_REQUEST & pl.col("gate").is_in(self._gates(scope)) & ~IS_PENDING, READABLE

    def failures(self, audit: Audit) -> pl.DataFrame:
        applies, _ = self.coverage(audit.scope)
        return cite(audit.where(applies & (OUTCOME == "responded")))

    def _gates(self, scope: Scope) -> list[str]:
        return [name for name, gate in scope.policy.gates.items() if gate.reversibility == "irreversible"]
