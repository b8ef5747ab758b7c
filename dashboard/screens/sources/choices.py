"""Drop-downs that each stand for one setting, and the questions that they answer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import streamlit as st

from oversight_health.connectors.source_settings import Section
from oversight_health.dashboard.components.markup import Html, notice

Answers = TypeVar("Answers", bound=Section)

# An empty value is an answer too: it switches a column off.
_UNSET = "\0"


@dataclass(frozen=True)
class Choice:
    label: str
    options: Mapping[str, str]
    """Their words, by value."""
    unset: str = "Automatic"
    takes_any: bool = False
    """Whether a value that is not offered can be typed."""

    def ask(self, value: str | None, key: str) -> str | None:
        """Draw it at the setting's `value`, and give what it shows now. None is unset."""
        options = {_UNSET: self.unset} | ({value: value} if value else {}) | dict(self.options)
        chosen = st.selectbox(
            self.label,
            options,
            list(options).index(value) if value in options else 0,
            lambda option: options.get(option, option),
            key=key,
            accept_new_options=self.takes_any,
        )
        return None if chosen == _UNSET else chosen


DATE_ORDER = Choice("Date order", {"day-first": "Day first (31/12/2026)", "month-first": "Month first (12/31/2026)"})
ENCODING = Choice(
    "Encoding",
    {
        "cp1252": "Windows, Western (usual for Excel)",
        "utf-16": "Unicode text (UTF-16)",
        "cp1250": "Windows, Central European (cp1250)",
        "cp1251": "Windows, Cyrillic (cp1251)",
        "cp932": "Japanese (cp932)",
        "gb18030": "Chinese (GB18030)",
        "cp949": "Korean (cp949)",
        "mac-roman": "Old Mac (Mac Roman)",
    },
    "UTF-8",
)
SWITCHED_OFF = {"": "Do not use any field"}


def ask_all(choices: Mapping[str, Choice], held: Mapping[str, Any], key: str) -> dict[str, Any]:
    """Draw each setting's drop-down at its value in `held`, and give what they show now."""
    return {setting: choice.ask(held.get(setting), f"{setting}-{key}") for setting, choice in choices.items()}


def flattened(answers: Section) -> dict[str, Any]:
    """The settings that are not at their defaults, with each column's under a name such as "columns.outcome"."""
    values = answers.model_dump(exclude_defaults=True)
    columns = values.pop("columns", {})
    return values | {f"columns.{column}": field for column, field in columns.items()}


def answered(answers: Answers, chosen: Mapping[str, Any]) -> Answers:
    """With the `chosen` settings, named as in `flattened`. None puts one back to its default."""
    values = {name: value for name, value in (flattened(answers) | dict(chosen)).items() if value is not None}
    columns = {name.removeprefix("columns."): values.pop(name) for name in list(values) if "." in name}
    return type(answers).model_validate(values | {"columns": columns})


def question(error: Exception) -> Html:
    return notice("watch", asked_on_the_page(str(error)))


def asked_on_the_page(message: str) -> str:
    """The message without its advice on the settings file, which the drop-downs beneath stand in for."""
    problem, *advice = re.split(r"(?<=[.?]) (?=[A-Z])", message)
    kept = (sentence for sentence in advice if not re.search(r"oversight\.toml|\w = ", sentence))
    return " ".join([problem, *kept, "Choose below how to read it."])
