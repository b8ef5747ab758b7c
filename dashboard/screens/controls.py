"""Did refusals hold and the right people sign, what is waiting, and is the evidence being recorded?"""

from typing import Any

import polars as pl

from oversight_health.analytics.controls.pending import AGE_BANDS
from oversight_health.analytics.findings import CONTROL_KINDS, Severity, Status
from oversight_health.analytics.wording import counted, duration, listed, percent
from oversight_health.dashboard.components.finding_cards import show_causes
from oversight_health.dashboard.components.markup import Content, aside, link, pill, prose, section, table, tag, write
from oversight_health.dashboard.components.paging import paged
from oversight_health.dashboard.state.view import View

_TONES: dict[str, Status | Severity] = {"failed": "alert", "held": "clear", "partly_checked": "info"}


def show(view: View) -> None:
    causes = [cause for cause in view.causes if cause.lead.kind in CONTROL_KINDS]
    found = "" if causes else f"None was found{' under these filters' * bool(view.filters)}. "
    write(section("Failures", found, "The checks below say what the records could and could not show."))
    show_causes(view, causes)
    _checks(view)
    _pending(view)
    _channels(view)
    _readiness(view)


def _checks(view: View) -> None:
    def line(check: dict[str, Any]) -> tuple[Content, ...]:
        whole = check["checked"] == check["applies"] and check["state"] != "not_set_up"
        return (
            check["title"],
            pill(_TONES.get(check["state"], "insufficient_data"), check["state_words"]),
            f"{check['failures']:,}" if check["checked"] or check["failures"] else None,
            f"{check['checked']:,} of {check['applies']:,}" if check["applies"] else None,
            None if whole and check["applies"] else aside(prose(check["needs"])),
        )

    controls = view.assessment.measures.controls
    checks = view.of_period(controls.checks).iter_rows(named=True)
    planted = view.of_period(controls.planted).filter(pl.col("gate").eq_missing(view.gate), pl.col("answered") > 0)
    write(
        section("What was checked"),
        table(
            ("Looked for", "Result", "Failures", "Records checked", "To check more"), map(line, checks), numbers=(2, 3)
        ),
        view.not_narrowed("The checks are"),
        (
            tag(
                "p",
                tag("strong", f"Spot checks{f' at {view.gate}' if view.gate else ''}: "),
                f"people caught {row['caught']:,} of {counted(row['answered'], 'planted bad request')}, so they likely "
                f"catch between {percent(row['catch_rate_low'])} and {percent(row['catch_rate_high'])}. ",
                link(view.records_address(gate=view.gate, show="planted"), "See the records"),
            )
            for row in planted.iter_rows(named=True)
        ),
    )


def _pending(view: View) -> None:
    controls = view.assessment.measures.controls
    queue = view.narrowed(controls.queue).sort("oldest_seconds", descending=True)
    when = "at the end of the period" if view.verdict.is_complete else "when the data was read"
    if queue.is_empty():
        write(section("Waiting for an answer", f"No request was waiting {when}."))
        return
    ages = {(gate, age): count for _, gate, age, count in view.of_period(controls.queue_by_age).rows()}
    write(section("Waiting for an answer", f"{counted(int(queue['pending'].sum()), 'request')} {when}, by age."))
    with paged(queue.height, "pending", view.address(), size=10) as rows:
        lines = (
            (
                (
                    row["gate"],
                    aside("Refused or forgotten: a refusal leaves no trace here.") if row["static"] else None,
                ),
                *(f"{ages[row['gate'], age]:,}" if (row["gate"], age) in ages else "·" for age in AGE_BANDS),
                duration(row["oldest_seconds"]),
                link(view.records_address(gate=row["gate"], show="waiting"), f"{row['pending']:,}"),
            )
            for row in queue[rows].iter_rows(named=True)
        )
        write(
            table(("Gate", *AGE_BANDS, "Oldest", "In all"), lines, numbers=range(1, len(AGE_BANDS) + 3)),
            view.not_narrowed("Each gate's queue is", by=("gate",)),
        )


def _channels(view: View) -> None:
    lines = (
        (
            row["meaning"],
            link(view.records_address(show=row["channel"]), f"{row['requests']:,}"),
            *(f"{row[count]:,}" for count in ("approved", "pushback", "automatic", "unanswered", "unknown")),
            duration(row["median_wait_seconds"]) if row["answered"] else None,
        )
        for row in view.of_period(view.assessment.measures.controls.channels).iter_rows(named=True)
    )
    headings = ("Requests", "Approved", "Other reply", "By a rule", "Unanswered", "Unknown", "Median wait")
    write(
        section("Why people were asked", "Of the three channels, only the first counts towards the tells."),
        table(("Channel", *headings), lines, numbers=range(1, 8)),
        view.not_narrowed("The channels are"),
    )


def _readiness(view: View) -> None:
    readiness, source = view.assessment.measures.readiness, view.filters.get("source")
    if source and not view.gate:
        scope, by = f"in {source}", "source"
        fields = view.of_period(readiness.sources).filter(pl.col("source") == source)
    else:
        scope, by = f"at {view.gate}" if view.gate else "across all gates", "gate"
        fields = view.of_period(readiness.gates).filter(pl.col("gate").eq_missing(view.gate))
    gaps_first = fields.sort("gap", descending=True, maintain_order=True).iter_rows(named=True)
    lines = [_evidence(field, [] if view.gate else field["gates_with_gap"]) for field in gaps_first]
    write(
        section("Is the evidence being recorded?", f"What an auditor will ask for, {scope}."),
        table(("Evidence", "State", "Recorded on", "How to close the gap"), lines, numbers=(2,))
        if lines
        else aside("There is no record here. Choose another period, or clear the filters."),
        view.not_narrowed("This table is", by=(by,)),
    )


def _evidence(field: dict[str, Any], gates_lacking_it: list[str]) -> tuple[Content, ...]:
    if not field["applies"]:
        return field["title"], pill("insufficient_data", "Did not arise"), None, None
    recorded = f"{field['recorded']:,} of {field['applies']:,}"
    if not field["gap"]:
        return field["title"], pill("clear", "Recorded"), recorded, None
    state = pill("watch", "Gap") if field["essential"] else pill("info", "Would help")
    where = f"It is missing at {listed(gates_lacking_it)}. " if gates_lacking_it else None
    return field["title"], state, recorded, (prose(field["how_to_record"]), aside(where, field["blinds"]))
