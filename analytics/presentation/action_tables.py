"""Tables and sentences on what the agent did."""

from collections.abc import Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from oversight_health.analytics.actions.action_measures import Changed, Symptom, Tool
from oversight_health.analytics.actions.reliability import LEAST_STEPS, Length, Reliability
from oversight_health.analytics.actions.symptoms import SYMPTOM_WORDS
from oversight_health.analytics.actions.tool_names import sounds_lasting
from oversight_health.analytics.policy import SymptomLimits
from oversight_health.analytics.presentation.cells import (
    LIKELY_RANGE,
    STATUS,
    Cell,
    Column,
    Mark,
    Table,
    ThreadId,
    count,
    likely_range,
    numeric,
    part_of,
    share,
    status,
)
from oversight_health.analytics.presentation.words import STAKES
from oversight_health.analytics.verdicts import PeriodVerdict
from oversight_health.analytics.wording import counted, listed, percent

ONLY_A_PERSON = "Only a person's approval counts, and only for one run of what they approved."
ASSUMPTIONS = "This assumes that steps go wrong independently, and it does not count mistakes that nobody noticed."


def tools(used: Sequence[Tool]) -> Table:
    columns = [
        *(Column("Tool", 2.8), Column("Can it be undone?", 2.6), *numeric("Calls", "Gated", "Failures")),
        *numeric("Ran ungated", width=1.2),
    ]
    rows = [
        [
            *(tool.tool, _stakes(tool), count(tool.calls), share(tool.gated_share)),
            *(count(tool.failures), count(tool.unasked + tool.exempt)),
        ]
        for tool in used
    ]
    note = "A gated call is one that was put up for approval, whatever the answer."
    return Table("Tools", columns, rows, note, "No tool call can be seen in this period.")


def _stakes(tool: Tool) -> Cell:
    if tool.reversibility:
        return STAKES[tool.reversibility]
    if sounds_lasting(tool.tool):
        return Mark("Not said: check this one", "info")
    return Mark("Not said", "insufficient_data")


def approved_over_time(verdicts: Sequence[PeriodVerdict], step: str = "Month") -> Table:
    columns = [Column(step, 2), STATUS, *numeric("Actions", "Irreversible", "With approval", "Share", width=1.3)]
    rows: list[list[Cell]] = []
    for verdict in verdicts:
        acted = verdict.actions
        # A zero would read as a pass where nothing can be seen.
        counts = [count(it) if acted.calls else "" for it in (acted.calls, acted.irreversible, acted.approved)]
        part = share(acted.approved / acted.irreversible) if acted.irreversible else ""
        rows.append([verdict.title, status(acted.status), *counts, part])
    return Table("Irreversible actions", columns, rows, ONLY_A_PERSON)


def changed_actions(changes: Sequence[Changed]) -> Table:
    rows: list[list[Cell]] = [
        [ThreadId(it.thread_id) if it.thread_id else "", it.tool, it.what, it.before, it.after] for it in changes
    ]
    columns = [Column(heading, 2) for heading in ("Thread", "Tool", "What changed", "Approved", "Ran")]
    return Table("Changed after approval", columns, rows)


def limits_in_words(limits: SymptomLimits) -> str:
    in_a_row = f"{counted(limits.tool_failures, 'failure')} or {counted(limits.empty_retrievals, 'empty result')}"
    return f"threads with {in_a_row} in a row, or the same request {limits.user_repeats:,} times"


def symptoms_in_brief(found: Sequence[Symptom]) -> Table:
    rows = []
    for kind, words in SYMPTOM_WORDS.items():
        threads = {one.thread_id for one in found if one.kind == kind}
        missed = {one.thread_id for one in found if one.kind == kind and not one.escalated}
        rows.append([words, count(len(threads)), count(len(threads - missed)), count(len(missed))])
    columns = [Column("Symptom", 3), *numeric("Threads", "Reached a person", "Reached nobody")]
    return Table(
        "Signs of a stuck agent",
        columns,
        rows,
        "Reaching a person means a hand-over or a call for help. A request for approval is neither.",
    )


def symptoms(found: Sequence[Symptom], timezone: str) -> Table:
    """Those that reached nobody come first."""
    rows: list[list[Cell]] = [
        [ThreadId(one.thread_id), local_time(one.at, timezone), symptom_in_words(one), reached(one)]
        for one in sorted(found, key=lambda one: one.escalated)
    ]
    columns = [Column("Thread", 2), Column("When", 1.8), Column("Symptom", 4), Column("Then", 1.8)]
    return Table("Threads in trouble", columns, rows)


def symptom_in_words(symptom: Symptom) -> str:
    where = f" in a row, at {listed(symptom.tools, 3)}" if symptom.tools else ""
    return f"{SYMPTOM_WORDS[symptom.kind]}: {counted(symptom.length, 'time')}{where}"


def reached(symptom: Symptom) -> Cell:
    return "Reached a person" if symptom.escalated else Mark("Reached nobody", "info")


def local_time(moment: datetime, timezone: str) -> str:
    return f"{moment.astimezone(ZoneInfo(timezone)):%Y-%m-%d %H:%M:%S}"


def reliability_in_words(found: Reliability) -> list[str]:
    """The step correction rate, what it rests on, and how many steps run between checks."""
    causes = {"error": found.errors, "edit": found.edits, "refusal": found.refusals}
    causes["later spot check"] = found.spot_checks
    parts = listed([counted(number, noun) for noun, number in causes.items() if number])
    said = [f"{found.corrected:,} of {counted(found.steps, 'step')} needed correcting{f' ({parts})' if parts else ''}."]
    if chances := found.chance_of_clean_run(10):
        said.append(
            f"That is {percent(found.rate)} (likely {percent(found.rate_low)} to {percent(found.rate_high)}), which "
            f"gives a run of 10 steps a {percent(chances[0])} chance of needing no correction."
        )
    else:
        said.append(f"A rate needs at least {LEAST_STEPS} steps.")
    if found.most_between_checks is not None:
        said.append(
            f"The number of steps between a person's checks was typically {found.median_between_checks:g}, "
            f"and at most {found.most_between_checks:,}."
        )
    return said


def steps_in(band: Length) -> str:
    return " to ".join(f"{steps:,}" for steps in sorted({band.least_steps, band.most_steps}))


def clean_runs(found: Reliability) -> Table:
    columns = [
        *(Column("Steps in the run", 1.6), *numeric("Clean runs", width=1.4), *numeric("Runs", width=0)),
        *(*numeric("Observed", "Predicted"), *LIKELY_RANGE),
    ]
    rows = [
        [
            steps_in(band),
            *(part_of(band.clean, band.runs), count(band.runs), share(band.observed), share(band.predicted)),
            *likely_range(share(band.predicted_low), share(band.predicted_high)),
        ]
        for band in found.lengths
    ]
    return Table("Clean runs by length", columns, rows, f"The likely range is that of the prediction. {ASSUMPTIONS}")
