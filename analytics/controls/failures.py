"""The checks that find control failures. Each gives the rows that show its failures, with the columns of `_cite`."""

import polars as pl

from oversight_health.analytics.controls.pending import ASKED_AT
from oversight_health.analytics.controls.roles import entitlements, gates_with_roles, in_term, roles_are_known
from oversight_health.analytics.scope import IS_REQUEST, Scope
from oversight_health.connectors.record import ANSWERED, RECORD_TIME

# Request ids are the source's own, so they can repeat on other threads and gates.
REQUEST = ("gate", "thread_id", "request_id")
_ACTION = ("gate", "thread_id", "parameters_digest")

OUTCOME = pl.col("outcome")
REAL = ~pl.col("planted")
RAN = pl.col("executed").fill_null(False)
# The agent's own questions ask for no signature, and a reply is just what they want.
NEEDS_SIGNATURE = pl.col("channel") != "help"
SIGNED = OUTCOME.is_in(["approved", "edited"])
# An answer that could not be read may have been a signature, so it counts wherever that avoids an accusation.
_MAY_HAVE_SIGNED = SIGNED | (OUTCOME == "unknown")

_COLUMNS = (
    *("row", "record_id", "request_id", "thread_id", "batch_id", "origin", "gate", "day"),
    *("outcome", "automatic", "approver", "requester", "parameters_digest", "on_timeout", "executed", "planted"),
    *("requested_at", "opened_at", "decided_at", "wait_is_upper_bound", "channel"),
)


def signatures_needed(scope: Scope) -> dict[str, int]:
    """The gates that need more than one."""
    return {name: gate.signatures for name, gate in scope.policy.gates.items() if gate.signatures > 1}


def irreversible_gates(scope: Scope) -> list[str]:
    return [name for name, gate in scope.policy.gates.items() if gate.reversibility == "irreversible"]


def asks_for_irreversible(scope: Scope) -> pl.Expr:
    return IS_REQUEST & pl.col("gate").is_in(irreversible_gates(scope))


def find_failures(scope: Scope) -> pl.DataFrame:
    """The failures of every kind, in order of the day on which they happened."""
    records = scope.records.with_row_index("row").select(_COLUMNS)
    signatures = signatures_needed(scope)
    ran_unsigned = _requests_with(records, RAN & ~_MAY_HAVE_SIGNED, signatures)
    found = {
        "refusal_overridden": _refusals_overridden(ran_unsigned),
        "gate_bypassed": pl.concat([_cite(records.filter(REAL, OUTCOME == "bypassed")), _ran_unasked(ran_unsigned)]),
        "timeout_approved": _timeouts_approved(ran_unsigned),
        "asked_until_approved": _asked_until_approved(records, signatures),
        "respond_as_denial": _cite(records.filter(asks_for_irreversible(scope), OUTCOME == "responded")),
        "planted_approved": _cite(records.filter("planted", OUTCOME == "approved")),
        "self_approval": _cite(records.filter(REAL, SIGNED, pl.col("approver") == pl.col("requester")), named=True),
        "not_entitled": _not_entitled(records, scope),
    }
    if signatures:
        countersigned = records.filter(REAL, NEEDS_SIGNATURE, pl.col("gate").is_in(list(signatures)))
        found["missing_second_signature"] = _too_few_signatures(_needing(countersigned, signatures))
    cited = pl.concat(rows.with_columns(kind=pl.lit(kind)) for kind, rows in found.items())
    return cited.sort("day", "kind", "row", "case")


def _cite(rows: pl.DataFrame, case: pl.Expr | None = None, *, named: bool = False) -> pl.DataFrame:
    """Rows with one `case` show one failure, which is a request unless said otherwise. `named` blames the approver."""
    return rows.select(
        *("day", "gate", "row", "record_id", "executed"),
        case=pl.col("row").min().over(REQUEST) if case is None else case,
        approver=pl.when(pl.lit(named) & ~pl.col("automatic")).then("approver"),
    )


def _needing(rows: pl.DataFrame, signatures: dict[str, int]) -> pl.DataFrame:
    return rows.with_columns(needed=pl.col("gate").replace_strict(signatures, default=1, return_dtype=pl.UInt32))


def _requests_with(records: pl.DataFrame, wanted: pl.Expr, signatures: dict[str, int]) -> pl.DataFrame:
    """The real rows of each request that has a wanted row, or that ran on a gate with several signers."""
    seeds = records.select(pl.col("request_id").filter(wanted | (RAN & pl.col("gate").is_in(list(signatures)))))
    if seeds.is_empty():
        return _needing(records.clear(), signatures)
    return _needing(records.filter(REAL, pl.col("request_id").is_in(seeds["request_id"].implode())), signatures)


def _refusals_overridden(rows: pl.DataFrame) -> pl.DataFrame:
    refused = OUTCOME == "rejected"
    rows = rows.filter(refused.any().over(REQUEST))
    # Logs often note the run on only one signer's row.
    ran = pl.col("executed").fill_null(RAN.any().over(REQUEST) & (pl.col("needed") > 1))
    # Where a request was refused and then approved in full, the run belongs to the approval.
    same = (*REQUEST, "parameters_digest")
    rows = rows.with_columns(executed=ran, refused_at=pl.when(refused).then(RECORD_TIME).max().over(same))
    approvals_since = (SIGNED & (pl.col("refused_at") < RECORD_TIME)).sum().over(same)
    return _cite(rows.filter(refused & RAN & (approvals_since < pl.col("needed"))))


def _ran_unasked(rows: pl.DataFrame) -> pl.DataFrame:
    """Requests that ran while still open, which is how a skipped gate looks in a log."""
    return _cite(rows.filter(RAN & OUTCOME.is_in(["pending", "abandoned"]).all().over(REQUEST)))


def _timeouts_approved(rows: pl.DataFrame) -> pl.DataFrame:
    on_timeout = pl.col("on_timeout")
    nobody_answered = ~OUTCOME.is_in([*ANSWERED, "unknown"]).any().over(REQUEST)
    let_through = on_timeout.eq_missing("default_applied") | (on_timeout.ne_missing("escalated") & nobody_answered)
    return _cite(rows.filter(RAN & (OUTCOME == "expired") & let_through))


def _asked_until_approved(records: pl.DataFrame, signatures: dict[str, int]) -> pl.DataFrame:
    """Pair each rejection with the earliest approval of the same action that was asked for after it.

    An edit rejects the arguments that were proposed, which are the ones that its record holds.
    """
    comparable = REAL & pl.col("thread_id").is_not_null() & pl.col("parameters_digest").is_not_null()
    rejections = _needing(records.filter(comparable, OUTCOME.is_in(["rejected", "edited"])), signatures)
    # The hash only narrows the search. The join below compares the values themselves.
    action = pl.col("thread_id").hash() ^ pl.col("parameters_digest").hash(1)
    was_rejected = action.is_in(rejections.select(action).to_series().implode())
    approvals = _needing(records.filter(comparable, OUTCOME == "approved", was_rejected), signatures)
    # Where several must sign, one yes has not yet approved the request.
    approvals = approvals.filter(RAN | (pl.col("row").cum_count().over(*_ACTION, "request_id") >= pl.col("needed")))
    next_approval = approvals.sort(ASKED_AT).select(
        *_ACTION, asked=ASKED_AT, case=pl.col("row").cum_min(reverse=True).over(_ACTION)
    )
    answers = approvals.select("day", "request_id", "requested_at", "batch_id", case="row", approved_at=RECORD_TIME)

    # Where the time of a refusal is only an upper bound, the next request can seem to come before it.
    refused_from = pl.when("wait_is_upper_bound").then(ASKED_AT + pl.duration(microseconds=1)).otherwise(RECORD_TIME)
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
    refused = _cite(pairs.with_columns(day="day_again", executed=pl.lit(None, pl.Boolean)), pl.col("case"))
    approved = approvals.join(pairs, left_on="row", right_on="case", how="semi")
    return pl.concat([refused, _cite(approved, pl.col("row"))])


def _not_entitled(records: pl.DataFrame, scope: Scope) -> pl.DataFrame:
    gates = gates_with_roles(scope) if roles_are_known(scope) else []
    signed = records.select(*REQUEST, "row", "record_id", "day", "approver", "automatic", "executed").filter(
        records.select(REAL & SIGNED & pl.col("approver").is_not_null() & pl.col("gate").is_in(gates)).to_series()
    )
    held = signed.select("row", "day", "gate", "approver").join(entitlements(scope), on=["gate", "approver"])
    return _cite(signed.join(held.filter(in_term(pl.col("day"))), on="row", how="anti"), named=True)


def _too_few_signatures(rows: pl.DataFrame) -> pl.DataFrame:
    # A graph asks each signer in a pause of its own, and some logs have no request id. There, the action links them.
    unlinked = (
        (pl.len().over(REQUEST) == 1)
        & pl.col("thread_id").is_not_null()
        & ((pl.col("origin") != "log") | (pl.col("request_id") == pl.col("record_id")))
    )
    link = pl.when(unlinked).then("action " + pl.col("parameters_digest").fill_null("")).otherwise("request_id")
    rows = rows.with_columns(link=link).with_columns(case=pl.col("row").min().over("gate", "thread_id", "link"))

    approver = pl.col("approver")
    rows = rows.with_columns(pl.col("requester").fill_null(pl.col("requester").min().over("case")))
    counts = _MAY_HAVE_SIGNED & ~pl.col("automatic") & ~(approver == pl.col("requester")).fill_null(False)
    # Signers without a name may all be different people.
    signers = approver.filter(counts).drop_nulls().n_unique() + (counts & approver.is_null()).sum()
    short = (
        rows.group_by("case")
        .agg(pl.col("needed").first(), signers=signers, ran_on=pl.when(RAN).then("day").max())
        .filter(pl.col("signers") < pl.col("needed"))
    )
    shown = rows.join(short, on="case").filter(pl.col("day") <= pl.col("ran_on"))
    return _cite(shown.with_columns(day="ran_on"), pl.col("case"))
