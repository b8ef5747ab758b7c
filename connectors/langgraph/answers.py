"""From an answer to its outcome, approver and comment. What is not understood is `unknown`, never `approved`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from msgspec import Struct

from oversight_health.connectors.langgraph.edits import alters, is_edit, is_void_edit
from oversight_health.connectors.langgraph.fields import (
    as_json,
    at_path,
    by_name,
    field_key,
    first,
    names,
    only_item,
    parsed,
    person,
    present,
)
from oversight_health.connectors.langgraph.payloads import Action, actions_in
from oversight_health.connectors.record import ANSWERED, Outcome
from oversight_health.connectors.source_settings import Source
from oversight_health.connectors.vocabulary import Vocabulary, word_key

APPROVER_FIELDS = names(
    "approver approver_email approved_by reviewer reviewer_email reviewed_by decided_by rejected_by denied_by "
    "signed_off_by approver_name reviewer_name approver_id reviewer_id langgraph_auth_user_id"
)
# In metadata these name the thread's owner as often as not. In an answer they name whoever gave it.
_SENDER_FIELDS = names("by actor responder user_email user username user_id")
_COMMENT_FIELDS = names("comment comments reason message feedback note notes rationale justification explanation args")
_YES_FIELDS = frozenset(
    names(
        "approve approved is_approved approval user_approved human_approved accept accepted is_accepted allow allowed "
        "confirm confirmed is_confirmed confirmation proceed should_proceed continue should_continue granted "
        "authorised authorized"
    )
)
_NO_FIELDS = frozenset(names("reject rejected is_rejected deny denied decline declined refuse refused cancel abort"))
# The first of these that an answer has is the one that must be understood.
_WORD_FIELDS = names(
    "decision verdict outcome approval_status review_action action choice type answer response user_response status "
    "result resolution review value ok resume"
)
_DECIDING_FIELDS = names("decision verdict outcome")
_INNER_FIELDS = names("metadata review decision")
_KNOWN_FIELDS = frozenset((*APPROVER_FIELDS, *_SENDER_FIELDS, *_COMMENT_FIELDS))
# What differs from answer to answer, or is secret, cannot stand for an answer in the settings.
_NOT_TELLING = re.compile(r".*(id|edat|time|timestamp|date|key|token|secret|password)")
# With what people say in answer to a question, and would not write in a log.
_EVERYDAY = Vocabulary(
    {
        "approved": ["yes please", "yes, please", "yes thanks", "yes, thanks", "yeah", "yep"],
        "rejected": ["no thanks", "no, thanks", "no thank you", "no, thank you", "nope", "nah", "don't", "do not"],
        "edited": ["update"],
    }
)
_YES_OR_NO = re.compile(
    r"\W*(yes|ok(ay)?|approved?|(?P<no>no|nope|do not|don['\u2019]?t|reject(ed)?|deny|denied))\b", re.I
)
_REFUSED_LIST = re.compile(r"reject|den[yi]|declin|refus")
_REFUSER_FIELDS = names("rejected_by denied_by")
_ENVELOPE_FIELDS = names("data payload body")
_AUTOMATIC_FIELDS = names("auto automatic automated auto_approved auto_rejected timed_out timeout")
_MOST_CHARACTERS = 80
_MOST_DEPTH = 3


class Verdict(Struct):
    outcome: Outcome
    approver: str | None = None
    comment: str | None = None
    unplaced: str | None = None
    """For an unknown outcome, the text that maps it when put in the `outcomes` setting."""
    is_automatic: bool = False
    is_free_text: bool = False
    """Whether it could be a reply to a question: text that does not open with a yes or a no."""


class Interpreter:
    """Understands answers, with a source's `outcomes` and `columns` settings on top of the usual shapes."""

    def __init__(self, source: Source) -> None:
        self._own = {word_key(word): outcome for outcome, words in source.outcomes.items() for word in words}
        self._columns = {column: path.removeprefix("answer.") for column, path in source.columns.items()}
        self.outcome_channel = self._columns.get("outcome", "").partition(".")[0]
        """The first field on the path that the settings give for the outcome, if any."""
        self._word = lru_cache(maxsize=4096)(self._look_up)

    def verdicts(self, answer: Any, actions: Sequence[Action]) -> list[Verdict]:
        """A verdict for each action. One answer can decide them all, or list a decision for each."""
        answer = parsed(answer)
        if type(answer) is list and not isinstance(item := only_item(answer), dict):
            answer = parsed(item)
        if len(actions) == 1 and self._is_word_with_data(answer):
            answer = {"action": answer[0], "data": answer[1]}
        parts = answer.get("decisions") if isinstance(answer, dict) else answer
        if actions[0].call_id and isinstance(answer, dict) and all(action.call_id in answer for action in actions):
            parts = [answer[action.call_id] for action in actions]
        if not isinstance(parts, list):
            return [self._verdict(answer, action) for action in actions]
        if len(parts) == len(actions):
            verdicts = [self._verdict(parsed(part), action) for part, action in zip(parts, actions, strict=True)]
        elif len(parts) == 1 and isinstance(answer, dict):
            # The middleware refuses one decision for several actions, so it must not be taken for them all.
            verdicts = [self._verdict({"decisions": parts}, action) for action in actions]
        else:
            verdicts = [self._verdict(parts, action) for action in actions]
        if isinstance(answer, dict) and len(answer) > 1:
            for verdict, action in zip(verdicts, actions, strict=True):
                verdict.approver = verdict.approver or self._approver(answer, by_name(answer), action)
                verdict.comment = verdict.comment or self._comment(answer, by_name(answer))
        return verdicts

    def understands(self, answer: Any, payload: Any) -> bool:
        """Whether an answer is valid. LangGraph uses the first valid one, but does not store how it judged that."""
        return all(verdict.outcome != "unknown" for verdict in self.verdicts(answer, actions_in(payload)))

    def outcome(self, answer: Any) -> Outcome:
        return self._verdict(answer, Action()).outcome

    def _is_word_with_data(self, answer: Any) -> bool:
        """Whether it is a pair such as `("continue", None)`, and not a list of two decisions."""
        if not isinstance(answer, list) or len(answer) != 2 or not isinstance(answer[0], str):
            return False
        outcome = self._word(answer[0][:_MOST_CHARACTERS])
        return outcome is not None and (outcome in ("edited", "responded") or not isinstance(answer[1], str | int))

    def _verdict(self, answer: Any, action: Action) -> Verdict:
        """The verdict on one action, from the part of an answer that is about it."""
        # Most answers are a bare word, or the middleware's one field that holds it.
        answer = only_item(answer)
        word = answer.get("type") if type(answer) is dict and len(answer) == 1 else answer
        if type(word) in (str, bool) and (known := self._outcome(word, action, 0)):
            return Verdict(known)
        fields = by_name(answer)
        verdict = Verdict("unknown", self._approver(answer, fields, action), self._comment(answer, fields))
        verdict.is_automatic = any(fields[name] is True for name in present(fields, _AUTOMATIC_FIELDS))
        chosen = at_path(answer, self._columns["outcome"]) if "outcome" in self._columns else None
        said = answer if chosen is None else chosen
        outcome = self._own_outcome(said, action) if self._own else None
        if outcome := outcome or self._outcome(said, action, _MOST_DEPTH):
            verdict.outcome = "edited" if outcome == "approved" and _changes(fields, action) else outcome
        else:
            verdict.unplaced = _telling_text(said, action)
            if isinstance(answer, str):
                verdict.comment = answer
                opening = re.split(r"[,.;:!(]| - ", answer, maxsplit=1)[0]
                verdict.is_free_text = self._word(opening) is None and not _YES_OR_NO.match(answer)
        if verdict.outcome == "rejected" and "approver" not in self._columns:
            # An answer that carries the whole review also names whoever approved an earlier stage.
            verdict.approver = person(first(fields, _REFUSER_FIELDS)) or verdict.approver
        return verdict

    def _look_up(self, word: str) -> Outcome | None:
        everyday = _EVERYDAY.outcome_of(word)
        # Words such as "open" and "cancelled" describe a request in a log. As answers they could mean anything.
        return self._own.get(word_key(word)) or (everyday if everyday in (*ANSWERED, "expired") else None)

    def _own_outcome(self, answer: Any, action: Action) -> Outcome | None:
        """The outcome that the `outcomes` setting gives an answer, as a whole or by one of its unusual fields."""
        if outcome := self._own.get(word_key(_telling_text(answer, action))):
            return outcome
        # The usual fields are left to `_outcome`, which weighs them against each other.
        fields = {name: value for name, value in _telling_fields(answer).items() if name not in _WORD_FIELDS}
        texts = [text for name, value in fields.items() for text in (f"{name}={value}", value) if type(text) is str]
        found = {self._own.get(word_key(text)) for text in texts} - {None}
        # A word in some other field can take an approval back, but cannot give one against a refusal.
        is_refused = self._outcome(answer, action, _MOST_DEPTH) not in (None, "approved")
        return found.pop() if len(found) == 1 and not is_refused else None

    def _outcome(self, answer: Any, action: Action, depth: int) -> Outcome | None:
        """The outcome of a word, or of the yes, no and decision fields in a map, down to `depth` levels."""
        if isinstance(answer := only_item(answer), str | int):
            word = str(answer)
            return self._word(word) if len(word) <= _MOST_CHARACTERS else None
        if not depth or not (fields := by_name(answer)):
            return None
        flags = list(self._flags(fields, action, depth))
        words = {
            name: self._outcome(fields[name], action, depth - 1)
            for name in present(fields, _WORD_FIELDS)
            if fields[name] not in (action.name, "")
        }
        if fields.get("type") == "ignore":
            words["type"] = words["type"] or "rejected"
        found = {outcome for outcome in (*flags, *words.values()) if outcome}
        if "edited" in found and is_void_edit(fields, action):
            found = found - {"edited"} or {"approved"}
        if found == {"approved"}:
            unclear = [name for name, outcome in words.items() if outcome is None]
            leading = _DECIDING_FIELDS if flags else list(words)[:1]
            is_unclear = None in flags or any(name in leading for name in unclear)
            return None if is_unclear or self._refuses_in_part(fields, action, depth) else "approved"
        if not found:
            return "edited" if not flags and not words and is_edit(fields, action) else None
        return _strongest(found)

    def _refuses_in_part(self, fields: Mapping[str, Any], action: Action, depth: int) -> bool:
        """Whether a no lies beside a yes, which may then only be an envelope's "ok" or the kind of question."""
        for name, value in fields.items():
            if name in _ENVELOPE_FIELDS and value != action.arguments:
                if self._outcome(value, action, depth - 1) == "rejected":
                    return True
            elif name in _WORD_FIELDS and isinstance(value, str):
                if (opening := _YES_OR_NO.match(value)) and opening["no"]:
                    return True
            elif value and isinstance(value, list) and _REFUSED_LIST.match(name):
                return True
        return False

    def _flags(self, fields: Mapping[str, Any], action: Action, depth: int) -> Iterator[Outcome | None]:
        for name, value in fields.items():
            if name in _YES_FIELDS:
                yield self._outcome(value, action, depth - 1)
            elif name in _NO_FIELDS and value:
                said = self._outcome(value, action, 0)
                if said != "rejected":
                    yield "rejected" if said else None

    def _approver(self, answer: Any, fields: Mapping[str, Any], action: Action) -> str | None:
        if "approver" in self._columns and (named := person(at_path(answer, self._columns["approver"]))):
            return named
        for scope in [fields, *[by_name(fields[name]) for name in present(fields, _INNER_FIELDS)]]:
            if named := approver_in(scope):
                return named
        senders = present(fields, _SENDER_FIELDS)
        # A field that the request has too is about the action, such as the user whose account is being closed.
        return person(fields[senders[0]]) if senders and senders[0] not in by_name(action.arguments) else None

    def _comment(self, answer: Any, fields: Mapping[str, Any]) -> str | None:
        comment = at_path(answer, self._columns["comment"]) if "comment" in self._columns else None
        comment = comment or first(fields, _COMMENT_FIELDS)
        return comment.strip() or None if isinstance(comment, str) else None


def approver_in(fields: Mapping[str, Any]) -> str | None:
    """The person in a field whose name can only mean the approver. `fields` comes from `by_name`."""
    for name in present(fields, APPROVER_FIELDS) if fields else ():
        if named := person(fields[name]):
            return named
    return None


def _changes(fields: Mapping[str, Any], action: Action) -> bool:
    """Whether an approval came with edits. It can be wrapped in a field of its own, with the edits beside it."""
    if len(fields) == 1:
        fields = by_name(*fields.values())
    return len(fields) > 1 and (is_edit(fields, action) or alters(fields, action))


def _strongest(found: set[Outcome]) -> Outcome | None:
    """The one outcome of several. An edit can come with a yes or a no, and a reply with a no. Other mixes have none."""
    if len(found) == 1:
        return found.pop()
    if found in ({"edited", "approved"}, {"edited", "rejected"}):
        return "edited"
    return "rejected" if found == {"rejected", "responded"} else None


def _telling_fields(answer: Any, depth: int = _MOST_DEPTH) -> dict[str, Any]:
    """The plain values in an answer that could say what was decided."""
    found: dict[str, Any] = {}
    for name, value in answer.items() if isinstance(answer, dict) and depth else ():
        key = field_key(name)
        if key in _KNOWN_FIELDS or (_NOT_TELLING.fullmatch(key) and not isinstance(value, bool)):
            continue
        if isinstance(value := only_item(value), str | int | float):
            found[key] = value
        else:
            found |= {f"{key}.{inner}": item for inner, item in _telling_fields(value, depth - 1).items()}
    return found


def _telling_text(answer: Any, action: Action) -> str:
    """Short text that is the same for every answer of one kind."""
    if isinstance(answer, dict):
        fields = {name: value for name, value in _telling_fields(answer).items() if value != action.name}
        usual = {name: value for name, value in fields.items() if name in (*_YES_FIELDS, *_NO_FIELDS, *_WORD_FIELDS)}
        fields = usual or fields
        word = next(iter(fields.values())) if len(fields) == 1 else None
        pairs = ", ".join(f"{name}={str(value).lower()}" for name, value in sorted(fields.items()))
        # A bare yes or no under a field of unknown meaning must keep the field's name.
        is_word = isinstance(word, str) and word.strip() and not _EVERYDAY.outcome_of(word)
        text = str(word) if is_word else pairs or "{" + ", ".join(sorted(map(str, answer))) + "}"
    elif isinstance(answer, list):
        text = "[" + "; ".join(_telling_text(item, action) for item in answer[:10] if not isinstance(item, list)) + "]"
    else:
        text = answer if isinstance(answer, str) and answer.strip() else as_json(answer)
    return " ".join(text.split())[:_MOST_CHARACTERS].strip()
