"""Linking records across files: answers and runs to their requests, and requests that share a number apart."""

import polars as pl

from oversight_health.connectors.identity.trace import COUNTED
from oversight_health.connectors.reconciling.rows import IS_OPEN, OUTCOME, STARTED_AT, Aliases, are_of_one_file, person
from oversight_health.connectors.record import ANSWERED, IS_SIGNED, RECORD_TIME

_KEY, _ASKED = pl.col("own_request_id"), pl.col("requested_at")
_OF_THE_REQUEST = (
    *("request_id", "requested_at", "thread_id", "gate", "channel", "requester", "shown", "shown_words"),
    *("refusable", "parameters", "parameters_digest", "policy_reason", "planted"),
)
_FITS = pl.all_horizontal((pl.col(name) == pl.col(f"{name}_right")).fill_null(True) for name in ("gate", "thread_id"))


def were_together(one: str, other: str) -> pl.Expr:
    """Whether two records, whose columns have these endings, were ever in one file at the same time."""
    same_file = pl.all_horizontal(pl.col(name + one) == pl.col(name + other) for name in ("stream", "part"))
    outlasts = (
        pl.col(f"left{a}").is_null() | (pl.col(f"left{a}") > pl.col(f"import{b}"))
        for a, b in ((one, other), (other, one))
    )
    return (same_file & pl.all_horizontal(outlasts)).fill_null(pl.col(f"import{one}") == pl.col(f"import{other}"))


def _their_requests(parts: pl.DataFrame, requests: pl.DataFrame) -> pl.DataFrame:
    """Join each part, by its `key`, to the last request made by its `moment`, in its thread if it has one."""
    requests = requests.filter(pl.col("key").is_in(parts["key"].implode())).sort("since")
    found = []
    for by in (["key", "thread_id"], ["key"]):
        joined = parts.sort("moment").join_asof(
            requests.with_columns(thread_id_right="thread_id") if len(by) > 1 else requests,
            left_on="moment",
            right_on="since",
            by=by,
            check_sortedness=False,
        )
        found.append(joined.filter(pl.col("since").is_not_null(), _FITS))
        parts = parts.join(found[-1], on="entry", how="anti")
    return pl.concat(found, how="diagonal")


def with_their_requests(records: pl.DataFrame, aliases: Aliases) -> pl.DataFrame:
    """Fill an answer in from its request in another file. Drop one that only confirms or follows an earlier answer."""
    is_part = _ASKED.is_null() & _KEY.is_not_null()
    if not records.select(is_part.any() & (_ASKED.is_not_null() & _KEY.is_not_null()).any()).item():
        return records
    who = person("approver", aliases).alias("who")
    parts = records.filter(is_part).select("entry", "gate", "thread_id", "outcome", who, key=_KEY, moment=RECORD_TIME)
    requests = (
        records.filter(~is_part).sort(RECORD_TIME).select(*_OF_THE_REQUEST, "outcome", who, key=_KEY, since=_ASKED)
    )
    found = _their_requests(parts, requests.drop_nulls(["key", "since"]))
    before = pl.col("outcome_right")
    is_late_timer = OUTCOME.is_in(["expired", "abandoned", "pending"]) & before.is_in(ANSWERED)
    confirms_edit = (OUTCOME == "approved") & (before == "edited") & pl.col("who").eq_missing(pl.col("who_right"))
    echoes = found.filter(is_late_timer | confirms_edit)
    facts = found.select(
        "entry",
        *(
            pl.col(f"{name}_right" if f"{name}_right" in found.schema else name).alias(f"{name}_asked")
            for name in _OF_THE_REQUEST
        ),
    )
    records = records.join(echoes, on="entry", how="anti").join(facts, on="entry", how="left")
    filled = (pl.coalesce(name, f"{name}_asked") for name in _OF_THE_REQUEST if name != "request_id")
    return records.with_columns(*filled, request_id=pl.coalesce("request_id_asked", "request_id")).drop("^.*_asked$")


def with_their_runs(records: pl.DataFrame, runs: pl.DataFrame) -> pl.DataFrame:
    """Mark the records whose action ran according to another file."""
    ran = pl.col("ran_at").is_not_null()
    if runs.is_empty() and not records.select(ran.any()).item():
        return records
    runs = pl.concat([runs, records.filter(ran)], how="diagonal")
    key = pl.coalesce(_KEY, "own_id")
    records = records.with_columns(key=key, since=STARTED_AT)
    parts = runs.select("entry", "gate", "thread_id", key=_KEY, moment="ran_at")
    found = _their_requests(parts, records.select("key", "since", "gate", "thread_id").drop_nulls("key"))
    request = ["key", "since", "gate", "thread_id"]
    first_runs = found.group_by("key", "since", gate="gate_right", thread_id="thread_id_right").agg(
        run=pl.col("moment").min()
    )
    records = records.join(first_runs, on=request, how="left", nulls_equal=True)
    # A run after a later approval belongs to that approval.
    last_approval = pl.when(IS_SIGNED & (pl.col("run") >= RECORD_TIME)).then(RECORD_TIME).max().over(request)
    is_overtaken = ~IS_SIGNED & ~IS_OPEN & (last_approval > RECORD_TIME).fill_null(False)
    has_run = pl.col("run").is_not_null()
    return records.with_columns(
        executed=pl.when(has_run).then(~is_overtaken).otherwise("executed"),
        outcome=pl.when(has_run & (OUTCOME == "pending").all().over(request))
        .then(pl.lit("bypassed", records["outcome"].dtype))
        .otherwise(OUTCOME),
    ).drop("key", "since", "run")


def with_namesakes_apart(records: pl.DataFrame) -> pl.DataFrame:
    """Give requests ids of their own where another file uses the same numbers for other requests, as two offices do."""
    if are_of_one_file(records):
        return records
    request = ("request_id", "gate", "thread_id")
    shared = records.select("entry", *request, "stream", "part", "import", "left", asked=STARTED_AT.dt.truncate("1m"))
    shared = shared.with_columns(size=pl.len().over("import", "part")).filter(
        pl.col("request_id").hash().is_duplicated()
    )
    shared = shared.filter(pl.col("request_id").str.contains(COUNTED))
    if shared.is_empty():
        return records

    def later_uses(*key: str) -> pl.DataFrame:
        firsts = shared.sort("asked", "entry").unique(key, keep="first")
        return shared.join(firsts, on=key, nulls_equal=True).filter(
            pl.col("asked") != pl.col("asked_right"), ~were_together("", "_right")
        )

    # A few such rows are later stages of requests that a rotation cut in two. Numbering runs across all gates.
    clashes = pl.len().over("import", "part")
    pairs = later_uses("request_id").with_columns(size=pl.min_horizontal("size", "size_right"))
    # Of two offices, either can reach a number first.
    sides = (pairs.select("size", **{name: name + side for name in ("import", "part")}) for side in ("", "_right"))
    renumbered = pl.concat(sides).filter(clashes > 1, clashes * 2 >= pl.col("size"))
    later = later_uses(*request).join(renumbered, on=["import", "part"], how="semi", nulls_equal=True)
    since = pl.col("asked").min().over(*request, "import", "part").dt.strftime("%Y-%m-%dT%H:%M")
    return records.update(later.select("entry", request_id=pl.format("{} {}", "request_id", since)), on="entry")
