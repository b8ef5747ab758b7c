"""Which of a log's events are about approvals, and what each says happened."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from oversight_health.connectors.logs.cells.meanings import is_decisive
from oversight_health.connectors.vocabulary import Vocabulary, word_key

_SUBJECTS = {
    "approval",
    "approvals",
    "review",
    "reviews",
    "hitl",
    "signoff",
    "escalation",
    "human",
    "help",
    "interrupt",
}
# Words that leave an event's subject open. `tool_rejected` counts as a decision if it has an approval's id.
# `access_denied` never does, since "access" is not listed.
_NEUTRAL = {"tool", "call", "action", "agent", "user", "proposal", "permission", "decision"}
_VERBS = {
    "requested": "requested request required needed created submitted asked raised proposed queued pending prompted",
    "opened": "opened open viewed seen displayed shown",
    "decided": "decided decision resolved response completed recorded made received given result decisionmade "
    "decisionrecorded responsereceived",
    "executed": "executed execute ran applied performed executionstarted executioncompleted executionsucceeded",
}
_KINDS = {verb: kind for kind, verbs in _VERBS.items() for verb in verbs.split()}
# Verbs that, like "approved" and unlike "created", suggest an approval by themselves.
_TELLING = ("requested", "proposed", "edited", "decision", "decided")
_BY_OUTCOME = {"approved": "granted", "rejected": "denied", "pending": "requested"}

# A run that failed is an action, and changes no record: a refused call is often logged as one.
FAILED = "failed"
_FAILED_RUN = re.compile(r"(agent)?(tool|action)(call|run|execution)?(failed|failure|error|errored)")

# The kinds of event that end a request, with the outcome that each gives it.
CLOSING = {
    "granted": "approved",
    "denied": "rejected",
    **{kind: kind for kind in ("edited", "responded", "expired", "abandoned", "bypassed")},
    "decided": "unknown",
}


@dataclass(frozen=True)
class Meaning:
    kind: str | None
    """None for an event that mentions approvals but is not understood."""
    is_sure: bool
    """False when the event counts only if it shares its key with one that is sure."""
    channel: str | None = None
    is_configured: bool = False


def _words(name: str) -> list[str]:
    """The words of an event's name, without what a log message adds after it: "Approval granted by Ana"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|\.v\d+$", " ", name[:200]).casefold()
    return re.findall(r"[^\W_]+", re.split(r"[ _](?:by|for|from)[ _]", spaced)[0])


def is_automatic(name: str) -> bool:
    return bool(
        re.search(
            r"(?i)(^|[\W_])auto(matically)?[\W_]?(approv|grant|accept|allow|den|reject)|by.?(policy|rule|system)$", name
        )
    )


def mentions_approval(name: str) -> bool:
    return not _SUBJECTS.isdisjoint(_words(name))


def meanings_of(
    names: Iterable[str], events: Mapping[str, Sequence[str]], vocabulary: Vocabulary
) -> dict[str, Meaning]:
    """The names that may be about approvals. Those in the `events` setting are, whatever they look like."""
    configured = {word_key(name): kind for kind, listed in events.items() for name in listed}
    meanings: dict[str, Meaning] = {}
    failures: dict[str, Meaning] = {}
    families: dict[tuple[str, ...], dict[str, tuple[str, str]]] = defaultdict(dict)
    for name in names:
        words = _words(name)
        if kind := configured.get(word_key(name)) or (vocabulary.is_own(name) and _kind(name, vocabulary)):
            meanings[name] = Meaning(kind, kind != "executed", is_configured=True)
        elif _FAILED_RUN.fullmatch("".join(words)):
            failures[name] = Meaning(FAILED, False)
        elif mentions_approval(name):
            meanings[name] = _about_approval(words, vocabulary)
        else:
            family, verb = _split_verb(words, vocabulary)
            if kind := _kind(verb, vocabulary):
                families[family][name] = (kind, verb)
    # Names that share all but their verb, such as `refund_requested` and `refund_approved`, are a family. A family
    # counts only if it holds decisions, and no event that mentions approvals already gives them.
    is_plain = any(
        meaning.kind in ("granted", "denied", "decided")
        for name, meaning in meanings.items()
        if not vocabulary.is_own(name)
    )
    for family, members in families.items():
        telling = {name for name, (_, verb) in members.items() if verb in _TELLING or is_decisive(verb, vocabulary)}
        kinds = {kind for name, (kind, _) in members.items() if kind == "requested" or name in telling}
        says_approved = any(verb.startswith(("approv", "autoapprov")) for _, verb in members.values())
        is_paired = "requested" in kinds and ("granted" in kinds or (len(kinds) > 1 and set(family) <= _NEUTRAL))
        has_decisions = is_paired or says_approved or (not family and kinds & {"granted", "denied"})
        is_whole = bool(has_decisions or (not family and meanings)) and not is_plain
        for name, (kind, _) in members.items():
            if is_whole or kind == "executed" or (name in telling and set(family) <= _NEUTRAL):
                meanings[name] = Meaning(kind, is_whole and kind != "executed")
    return meanings | failures


def _kind(verb: str, vocabulary: Vocabulary) -> str | None:
    if verb in _KINDS and not vocabulary.is_own(verb):
        return _KINDS[verb]
    outcome = vocabulary.outcome_of(verb) or vocabulary.outcome_of(verb.removeprefix("auto"))
    return None if outcome in (None, "unknown") or verb.isdecimal() else _BY_OUTCOME.get(str(outcome), outcome)


def _split_verb(words: Sequence[str], vocabulary: Vocabulary) -> tuple[tuple[str, ...], str]:
    """The longest ending that is a verb, so that `not_approved` is not taken for `approved`."""
    for start in range(len(words)):
        if _kind(verb := "".join(words[start:]), vocabulary):
            return tuple(words[:start]), verb
    return (), ""


def _about_approval(words: list[str], vocabulary: Vocabulary) -> Meaning:
    """The meaning of a name that mentions approvals, from the verb beside that mention."""
    last = max(place for place, word in enumerate(words) if word in _SUBJECTS)
    before, after = [word for word in words[:last] if word not in _SUBJECTS], words[last + 1 :]
    if len(after) > 1 and after[0] in ("request", "requests", "input", "decision", "was"):
        after = after[1:]
    verb = "".join(after)
    if not after:
        # `request_approval` and `awaiting_review` lead with their verb. A bare `tool_approval` has it in another field.
        kind = _kind("".join(words), vocabulary) or (_kind(before[0], vocabulary) if before else None) or "decided"
    elif verb == "started":
        kind = "opened" if words[last].startswith("review") else "requested"
    else:
        kind = _kind(verb, vocabulary) or ""
    return Meaning(kind or None, bool(kind) and kind != "executed", "help" if "help" in words else None)
