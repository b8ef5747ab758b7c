"""The words people use for an outcome. A word that could mean two outcomes is left out, for the settings to place."""

import json
import re
import unicodedata
from collections.abc import Mapping, Sequence

import polars as pl

from oversight_health.connectors.record import Outcome

_WORDS: dict[Outcome, str] = {
    "approved": "approved, approve, accept, accepted, allow, allowed, grant, granted, yes, y, true, 1, ok, okay, "
    "confirm, confirmed, proceed, continue, go ahead, authorised, authorized, permit, permitted, signed off, "
    "approved as is, approved unchanged, approved for session, allow once, allow always, always allow, ✅, ✓, ✔, 👍, "
    ":white_check_mark:, :heavy_check_mark:, :+1:, :thumbsup:",
    "edited": "edited, edit, modify, modified, amend, amended, approved with changes, approved with edits, "
    "approve with changes, approve with edits, approved with modifications, approved with amendment, "
    "accepted with changes, edited and approved, edit and approve",
    "rejected": "rejected, reject, deny, denied, decline, declined, refuse, refused, no, n, false, 0, block, blocked, "
    "not approved, disapprove, disapproved, cancel, abort, stop, disallow, disallowed, veto, vetoed, ❌, ✗, 👎, "
    ":x:, :-1:, :thumbsdown:",
    "responded": "responded, respond, response, replied, answered, feedback, changes requested, request changes, "
    "needs changes, needs more info, more info requested, sent back",
    "expired": "expired, expire, timeout, timed out, lapsed",
    "pending": "pending, waiting, open, requested, in review, awaiting approval, awaiting review, pending approval, "
    "pending review, under review, needs review, needs approval, waiting for approval, awaiting decision, awaiting, "
    "undecided, not yet requested",
    "abandoned": "abandoned, withdrawn, cancelled, canceled, superseded, no longer required",
    "bypassed": "bypassed",
    "unknown": "unknown",
}

_IGNORED = re.compile(r"\s+|(?<=\w)[_-]+(?=\w)|[.!]+\s*$|[\ufe0f\U0001f3fb-\U0001f3ff]")
_ONE_ITEM = re.compile(
    r"""\[\s*(?:(?P<json>"(?:[^"\\]|\\.)*")|'(?P<plain>[^'\\]*)'|(?P<flag>true|false|True|False))?\s*\]"""
)

# The whole reason must be about the lapse: "the timeout is too long" is a person's objection.
_LEAD_IN = "the|request|approval|review|was|has|auto|automatically|rejected|denied|declined|due to|on|by|after|sla"
_LAPSE = "timed?[ _-]?out|expired|expiry|no[ _](response|answer|reply|decision)|deadline (passed|exceeded|missed)"
_TIMEOUT_REASON = (
    rf"(?i)^\W*((({_LEAD_IN})[\W_]+)*({_LAPSE})(\W*$|\W+(\d|after|within|in \d|waiting|reached|exceeded|received))"
    r"|auto(matically)?[ _-]?(reject|den[yi]|declin))"
)

SAYS_TIMEOUT = pl.col("comment").str.contains(_TIMEOUT_REASON).fill_null(False)


def word_key(word: str) -> str:
    """A word without its letter case, spacing, joining marks, closing punctuation or an emoji's colouring."""
    return _IGNORED.sub("", unicodedata.normalize("NFKC", word).casefold())


def only_item(cell: str) -> str:
    """The item of a one-item list, as forms and workflow tools save a choice. Any other text is itself."""
    found = _ONE_ITEM.fullmatch(cell)
    if not found:
        return cell
    try:
        return found["plain"] or found["flag"] or json.loads(found["json"] or '""')
    except ValueError:
        return cell


class Vocabulary:
    """The everyday words, with a source's `outcomes` setting on top."""

    def __init__(self, outcomes: Mapping[Outcome, Sequence[str]]) -> None:
        self._everyday = {word_key(word): outcome for outcome, words in _WORDS.items() for word in words.split(",")}
        self._own = {word_key(only_item(word)): outcome for outcome, words in outcomes.items() for word in words}

    def is_own(self, word: str) -> bool:
        """Whether the `outcomes` setting places the word."""
        return word_key(word) in self._own

    def outcome_of(self, word: str) -> Outcome | None:
        key = word_key(word)
        return self._own.get(key) or self._everyday.get(key)
