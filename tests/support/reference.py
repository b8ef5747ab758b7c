"""Fills the generated regions of the docs: `python -m tests.support.reference`, or `make docs`.

A region is what stands between `<!-- generated: NAME -->` and `<!-- end -->`. To add a kind of region, write a function
called NAME that returns Markdown, and mark it `@region`.
"""

import re
from collections import Counter
from pathlib import Path

from typer.main import get_command

from oversight_health.analytics.controls.coverage import CONTROLS
from oversight_health.analytics.gates.gate_rules import SIGNALS
from oversight_health.analytics.people.people_rules import RULES
from oversight_health.cli.app import app
from oversight_health.connectors.action import ACTION_COLUMNS
from oversight_health.connectors.record import COLUMNS

DOCS = Path(__file__).parents[2] / "docs"
REGIONS = {}


def region(function):
    REGIONS[function.__name__] = function
    return function


def table(headings, rows):
    def line(cells):
        return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"

    return "\n".join([line(headings), "|---" * len(headings) + "|", *map(line, rows)])


def meanings(declared):
    return table(("Column", "Meaning"), [(f"`{name}`", column.meaning) for name, column in declared.items()])


@region
def columns():
    return meanings(COLUMNS)


@region
def action_columns():
    return meanings(ACTION_COLUMNS)


@region
def signals():
    rows = [(f"{it.title} (`{kind}`)", it.raised_when, it.blind_spots) for kind, it in SIGNALS.items()]
    return table(("Signal", "Raised when", "Blind spots"), rows)


@region
def controls():
    rows = [(f"{it.title} (`{kind}`)", it.fails_when, it.blind_spots) for kind, it in CONTROLS.items()]
    return table(("Control", "Fails when", "Cannot see"), rows)


@region
def people_rules():
    rows = [(f"`{rule.id}`", f"`{rule.status}`", rule.statement, "; ".join(rule.needs)) for rule in RULES]
    return table(("Rule", "Status", "In plain words", "Conditions"), rows)


@region
def commands():
    """Each command with the names of its options. Only those that many share are explained: `--help` has the rest."""
    every = get_command(app).commands
    options = {name: _options(command) for name, command in every.items()}
    users = Counter(row for rows in options.values() for row in rows)
    rows = [
        (
            f"`oversight {name}`",
            " ".join(command.help.split()).partition(". ")[0],
            " ".join(re.sub(r"(?<=[a-z]) [A-Z][\w.]*", "", usage) for usage, _ in options[name]),
        )
        for name, command in every.items()
    ]
    shared = [row for row, count in users.items() if count > 3]
    return "\n\n".join([table(("Command", "Does", "Takes"), rows), table(("Shared option", "Meaning"), shared)])


def _options(command):
    """As `--help` lists them, without the Python types of arguments."""
    context = command.make_context(command.name, [], resilient_parsing=True)
    records = (option.get_help_record(context) for option in command.params)
    return [(f"`{re.sub(r' <[^|]*>', '', usage)}`", " ".join(meaning.split())) for usage, meaning in records]


def filled(page):
    def fill(found):
        return f"<!-- generated: {found[1]} -->\n{REGIONS[found[1]]()}\n<!-- end -->"

    return re.sub(r"^<!-- generated: (\w+) -->$.*?^<!-- end -->", fill, page, flags=re.MULTILINE | re.DOTALL)


if __name__ == "__main__":
    for file in DOCS.rglob("*.md"):
        file.write_text(filled(file.read_text(encoding="utf-8")), encoding="utf-8", newline="\n")
