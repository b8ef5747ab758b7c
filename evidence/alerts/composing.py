"""News as messages, in which nothing from a record can be a mention, a link or markup."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from oversight_health.analytics.wording import listed
from oversight_health.evidence.alerts.concerns import UNREADABLE, Concern
from oversight_health.evidence.alerts.news import UNNAMED, Change, Notice, Situation
from oversight_health.evidence.evidence_settings import AlertSettings

_CHANGE_WORDS: dict[Change, str] = {
    "new": "New",
    "worsened": "Worsened",
    "resolved": "Resolved",
    "dropped": "No longer reported",
}
_LONGEST_NAME = 100

# Chat services escape markup in different ways, so it is replaced with look-alike characters, which are inert in all of
# them. Addresses are broken up too, or they would become links.
_FULL_WIDTH = {ord(sign): ord(sign) + 0xFEE0 for sign in "<>@#[]*~|\\"} | {ord("`"): ord("'")}
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_ADDRESS_DOT = re.compile(r"(?<=\w)\.(?=[^\W\d]|\d+\.\d)")
_ADDRESS_COLON = re.compile(r":(?=[^\s\d])")
_EMAIL = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.+-]{0,63}@[A-Za-z0-9.-]{1,100}")


@dataclass(frozen=True)
class Message:
    body: str
    notices: tuple[Notice, ...]

    @property
    def title(self) -> str:
        counts = Counter(notice.change for notice in self.notices)
        parts = [f"{counts[change]} {words.lower()}" for change, words in _CHANGE_WORDS.items() if counts[change]]
        return f"Oversight Health: {', '.join(parts)}"


def messages_for(
    notices: Sequence[Notice], situation: Situation, settings: AlertSettings, fits: Callable[[Message], bool]
) -> Iterator[Message]:
    """As few messages as each fit, though one item alone may not. Findings with one cause are one item."""
    groups: dict[tuple[Change, str], list[Notice]] = defaultdict(list)
    for notice in sorted(notices, key=lambda notice: list(_CHANGE_WORDS).index(notice.change)):
        groups[notice.change, notice.raised.cause or notice.raised.concern.id].append(notice)
    footer = _footer(situation)
    message = None
    for group in groups.values():
        alone = Message(f"{_item(group, settings.include_names)}\n\n{footer}", tuple(group))
        joined = message and Message(message.body.removesuffix(footer) + alone.body, message.notices + alone.notices)
        if joined and fits(joined):
            message = joined
            continue
        if message:
            yield message
        message = alone
    if message:
        yield message


def link_line(settings: AlertSettings, markdown: bool = False) -> str:
    if not settings.dashboard_url:
        return "Details are in the dashboard: run 'oversight dashboard'."
    return f"[Open the dashboard]({settings.dashboard_url})" if markdown else f"Dashboard: {settings.dashboard_url}"


def inert(text: str) -> str:
    """One line that reads the same, and that no chat or mail program acts on."""
    line = " ".join(_CONTROL_CHARACTERS.sub(" ", text).split()).translate(_FULL_WIDTH)
    return _ADDRESS_COLON.sub("\N{RATIO}", _ADDRESS_DOT.sub("\N{ONE DOT LEADER}", line))


def _item(group: Sequence[Notice], include_names: bool) -> str:
    lead, *related = (notice.raised for notice in group)
    change = group[0].change
    severity = f" ({lead.concern.severity})" if change in ("new", "worsened") else ""
    lines = [f"{_CHANGE_WORDS[change]}{severity}: {_heading(lead.concern, include_names)}", inert(lead.reason)]
    lines += [f"Also: {_heading(other.concern, include_names)}" for other in related]
    if include_names and lead.next_step:
        lines.append(f"Next step: {inert(lead.next_step)}")
    return "\n".join(lines)


def _heading(concern: Concern, include_names: bool) -> str:
    person = concern.approver and (_person(concern.approver) if include_names else UNNAMED)
    about = [person, *(_name(name) for name in (concern.gate, concern.subject) if name)]
    return f"{concern.title} ({', '.join(filter(None, about)) or 'all gates'})"


def _person(name: str) -> str:
    return name if _EMAIL.fullmatch(name) else _name(name)


def _name(name: str) -> str:
    return inert(name if len(name) <= _LONGEST_NAME else f"{name[:_LONGEST_NAME]}…")


def _footer(situation: Situation) -> str:
    if situation.verdict is None:
        return "Nothing could be judged."
    missing = sorted(_name(name) for name in situation.troubled(UNREADABLE) if name)
    return f"Judged: {situation.verdict.period.title}{f', without reading {listed(missing)}' if missing else ''}."
