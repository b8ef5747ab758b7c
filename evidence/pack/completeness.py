"""What was read, what was left out, and the settings and software that the figures came from."""

from datetime import datetime
from zoneinfo import ZoneInfo

from oversight_health.analytics.policy import Thresholds
from oversight_health.analytics.presentation.cells import Cell, Column, Table, count, numeric
from oversight_health.analytics.presentation.words import STAKES, THRESHOLDS
from oversight_health.analytics.wording import counted, day_name
from oversight_health.connectors.reading import HARMLESS, SourceAccount, warnings_on
from oversight_health.connectors.record import RECORD_TIME
from oversight_health.evidence.pack.period_report import Report, product_version


def moment_name(moment: datetime, report: Report) -> str:
    local = moment.astimezone(ZoneInfo(report.inputs.policy.timezone))
    return f"{day_name(local.date())}, {local:%H:%M %Z}"


def blind_spots(report: Report) -> list[str]:
    """Sentences for page one, so that nobody reads the verdict without knowing what it could not cover."""
    measures = report.assessment.measures
    gaps = report.of_period(measures.readiness.sources).filter("gap", "essential")
    fields = [title.lower() for title in gaps.sort("field")["title"].unique(maintain_order=True)]
    unchecked = report.of_period(measures.controls.checks).filter(state="unchecked").height
    lost = sum(source.rows_lost for source in report.inputs.sources)
    sentences = ["No individual was assessed, as the settings ask (see Teams)."] if report.inputs.minimum_group else []
    if fields:
        sentences.append(f"Not recorded, or only in part: {'; '.join(fields)} (see Evidence readiness).")
    if unchecked:
        sentences.append(f"{counted(unchecked, 'control')} could not be checked (see Controls).")
    if caveat := report.verdict.actions.caveat:
        sentences.append(f"{caveat} (see Actions).")
    if lost:
        sentences.append(f"{counted(lost, 'row')} in the sources could not be used (see Completeness).")
    return sentences


def sources(report: Report) -> Table:
    rows = [
        [
            *(source.name, source.kind, count(source.rows_read), count(source.records)),
            *(count(sum(source.skipped.values())), _fingerprint(source, report)),
        ]
        for source in report.inputs.sources
    ]
    columns = [
        *(Column("Source", 2), Column("Kind", 1.2), *numeric("Rows read", "Used", "Skipped")),
        Column("SHA-256 digest, or snapshot", 3.6),
    ]
    return Table("Sources", columns, rows, "Rows read = used + skipped. The counts cover each source in full.")


def _fingerprint(source: SourceAccount, report: Report) -> str:
    newest = f"Newest entry: {moment_name(source.snapshot_at, report)}" if source.snapshot_at else None
    return "\n".join(filter(None, [source.digest, newest])) or "None recorded"


def skipped(report: Report) -> Table:
    rows = [
        [source.name, reason, count(rows), "No" if reason in HARMLESS else "Yes"]
        for source in report.inputs.sources
        for reason, rows in source.skipped.items()
    ]
    columns = [Column("Source", 2), Column("Reason", 4), *numeric("Rows"), Column("May hide a decision", 2)]
    return Table("Rows skipped", columns, rows, when_empty="No row was skipped.")


def warnings(report: Report) -> Table:
    rows = [[warning] for source in report.inputs.sources for warning in warnings_on(source)]
    return Table("Warnings on reading", [Column("Warning", 9)], rows, when_empty="")


def thresholds(report: Report) -> Table:
    rows: list[list[Cell]] = [
        [THRESHOLDS[name].title, THRESHOLDS[name].meaning, name, THRESHOLDS[name].cell(value)]
        for name, value in report.inputs.policy.thresholds
    ]
    columns = [Column("Threshold", 2.2), Column("Meaning", 4.4), Column("Setting", 2), *numeric("Value", width=0.7)]
    return Table("Thresholds in force", columns, rows)


def gate_rules(report: Report) -> Table:
    rows = []
    for name, gate in sorted(report.inputs.policy.gates.items()):
        own = gate.model_dump(include=set(Thresholds.model_fields), exclude_none=True)
        changed = "; ".join(
            f"{THRESHOLDS[key].title}: {THRESHOLDS[key].cell(value).text}" for key, value in own.items()
        )
        rows.append(
            [
                name,
                STAKES[gate.reversibility] if gate.reversibility else "not set",
                " or ".join(gate.roles) or "any",
                count(gate.signatures),
                changed or "none",
            ]
        )
    columns = [
        *(Column("Gate", 2.4), Column("If it is wrong", 1.6), Column("Role required", 1.5)),
        *(*numeric("Signatures", width=1.1), Column("Thresholds of its own", 3)),
    ]
    return Table("What each gate demands", columns, rows, when_empty="No gate has rules of its own in the settings.")


def particulars(report: Report) -> Table:
    inputs, period = report.inputs, report.verdict.period
    oldest = report.records.select(RECORD_TIME.min()).item()
    facts = {
        "Period": f"{day_name(period.first)} to {day_name(period.last)}, in the time zone {inputs.policy.timezone}",
        "As of": moment_name(inputs.as_of, report),
        "Records assessed": f"{report.records.height:,}, counting the earlier ones that it is compared with",
        "Records left out": f"{inputs.later_records:,}, all later than the period" if inputs.later_records else "None",
        "Oldest record": moment_name(oldest, report) if oldest else "None",
        "Roster": counted(len({term.approver for term in inputs.roster}), "person", "people")
        if inputs.roster
        else "None",
        "Names": "Replaced by pseudonyms, with free text dropped" if inputs.pseudonymised else "As recorded",
        "Made with": f"Oversight Health {product_version()}, method version {inputs.method_version}",
    }
    if report.decisions is not None:
        facts = {name: facts[name] for name in ("Period", "As of", "Made with")} | {
            "Decisions enclosed": f"{report.decisions.height:,}, with no name, text, id or day",
            "Names": f"None. No rate or time is given for fewer than {inputs.minimum_group} people",
        }
    return Table("About this report", [Column("Item", 2), Column("Detail", 7)], list(facts.items()))
