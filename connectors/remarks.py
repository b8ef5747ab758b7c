"""A source's account in sentences: what was understood, and what needs the user's attention."""

import json
import re
from collections import Counter
from collections.abc import Iterable

import tomlkit

from oversight_health.connectors.reading import HARMLESS, SourceAccount

_MOST_ANSWERS = 10
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"')


def notes_on(account: SourceAccount) -> list[str]:
    """Which field was taken for which column, where their names differ."""
    taken = [f'{column} from "{field}"' for column, field in account.columns.items() if column != field]
    return [f"{account.name}: took {', '.join(taken)}."] if taken else []


def warnings_on(account: SourceAccount) -> list[str]:
    """Everything that makes the picture less than whole, each with its next step."""
    warnings = []
    for reason, count in account.skipped.items():
        if reason not in HARMLESS:
            places = "; ".join(row.place for row in account.first_skipped if row.reason == reason)
            warnings.append(
                f"skipped {count:,} of {account.rows_read:,} rows: {reason}{f' (first at {places})' if places else ''}."
            )
    if account.unknown_answers:
        warnings.append(_unknown_answers(Counter(account.unknown_answers)))
    if account.suspected_static_gates:
        warnings.append(
            "this database seems to have static pauses (interrupt_before or interrupt_after), which are not counted "
            "yet. To count them, add this line to its [[sources]] entry in oversight.toml:\n"
            f"  static_gates = {as_toml(list(account.suspected_static_gates))}"
        )
    return [f"{account.name}: {warning}" for warning in (*warnings, *account.warnings)]


def outcomes_line(answers: Iterable[str]) -> str:
    """The setting for the user to sort these answers in. Pasted as it is, it changes nothing."""
    return f"outcomes = {{ approved = [], edited = [], rejected = [], unknown = {as_toml(list(answers))} }}"


def as_toml(value: str | list[str]) -> str:
    return tomlkit.item(value).as_string()


def _unknown_answers(answers: Counter[str]) -> str:
    listed = dict(answers.most_common(_MOST_ANSWERS))
    counts = ", ".join(f"{json.dumps(answer, ensure_ascii=False)} ({count:,})" for answer, count in listed.items())
    more = f" and {len(answers) - len(listed):,} more" if len(answers) > len(listed) else ""
    return (
        f"these answers were not understood and count as unknown: {counts}{more}. To count them, add a line like this "
        "to its [[sources]] entry in oversight.toml, moving each answer from unknown to the outcome it means:\n"
        f"  {outcomes_line(listed)}"
    )


def without_quotes(warning: str) -> str:
    """A warning puts whatever it takes from a record in double quotes."""
    return _QUOTED.sub('"…"', warning)
