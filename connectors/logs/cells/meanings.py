"""What the words in a column mean: outcomes, yes and no, and who or what decided."""

import re
import unicodedata
from collections.abc import Callable
from typing import get_args

import polars as pl

from oversight_health.connectors.logs.headings import roles_of
from oversight_health.connectors.record import SCHEMA, Channel, Origin, Outcome, TimePrecision
from oversight_health.connectors.vocabulary import Vocabulary, word_key

_FLAGS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0", "x", "checked", "✓", "✔", "✅"), True)
_FLAGS |= dict.fromkeys(("false", "f", "no", "n", "0", "0.0", "unchecked", "✗", "❌"), False)
_BY_MACHINE = re.compile(
    "auto.*|system|bot|machine|rules?|policy.*|config|hook|timer|timeout|service(account)?|llm|classifier"
)
_BY_PERSON = re.compile("human.*|manual.*|user.*|person")
_AUTO = re.compile(r"^auto(matically|matic)?|\(?auto(matically|matic)?\)?$|by(policy|rule|system)$")
# "Pending", "confirmed" and "ok" also describe orders and jobs. These describe a decision.
_DECISIVE = re.compile("(auto)?(approv|reject|den[yi]|grant|allow|accept|declin|refus|signedoff)")

CHOICES: dict[str, dict[str, str]] = {
    "channel": {word: word for word in get_args(Channel)},
    "origin": {word: word for word in get_args(Origin)},
    "time_precision": {word: word for word in get_args(TimePrecision)},
    "on_timeout": {
        **dict.fromkeys(("denied", "deny", "rejected", "reject"), "denied"),
        **dict.fromkeys(("escalated", "escalate"), "escalated"),
        **dict.fromkeys(("defaultapplied", "default", "approved", "approve", "allowed", "allow"), "default_applied"),
    },
}


def translated(cells: pl.Series, meaning: Callable[[str], object], dtype: pl.DataType | type[pl.DataType]) -> pl.Series:
    """Look each distinct word up once."""
    words = cells.drop_nulls().unique()
    meanings = pl.Series([meaning(word) for word in words], dtype=dtype)
    if words.is_empty():
        return pl.Series(dtype=dtype).extend_constant(None, cells.len())
    return cells.replace_strict(words, meanings, default=None, return_dtype=dtype)


def satisfying(cells: pl.Series, test: Callable[[str], object]) -> pl.Series:
    """Whether each filled cell passes a test, which is run once for each distinct word."""
    return cells.is_in([word for word in cells.unique().drop_nulls() if test(word)])


def as_outcome(outcome: Outcome) -> pl.Expr:
    return pl.lit(outcome, SCHEMA["outcome"])


def choice_of(column: str, word: str) -> str | None:
    return CHOICES[column].get(word_key(word))


def flag_of(word: str) -> bool | None:
    return _FLAGS.get(word_key(word))


def by_machine(word: str) -> bool | None:
    """Whether a word for the kind of decider means a rule, bot or timer."""
    key = word_key(word)
    return True if _BY_MACHINE.fullmatch(key) else False if _BY_PERSON.fullmatch(key) else None


def _bare(word: str) -> str:
    """Without the emoji that decorates a choice such as "✅ Approved"."""
    return "".join(letter for letter in word_key(word) if unicodedata.category(letter) != "So")


def is_decisive(word: str, vocabulary: Vocabulary) -> bool:
    return vocabulary.is_own(word) or bool(_DECISIVE.match(_bare(word)) and _outcome_of(word, vocabulary))


def _outcome_of(word: str, vocabulary: Vocabulary) -> Outcome | None:
    return vocabulary.outcome_of(word) or vocabulary.outcome_of(_AUTO.sub("", _bare(word)))


def read_outcomes(cells: pl.Series, field: str, vocabulary: Vocabulary) -> pl.Series:
    """Outcomes, null where a cell is empty or not understood. Yes and no follow the heading: "Rejected? Yes"."""
    roles = roles_of(field)
    yes, no = ("rejected", "approved") if "rejected" in roles else ("approved", "rejected")
    # In a column of status codes, 0 is as likely to mean "waiting" as "no".
    numbers = {word for word in cells.drop_nulls().unique().head(100) if word.lstrip("-").isdecimal()}
    is_coded = bool(numbers - {"0", "1"}) or bool(re.search("status|state", field.rpartition(".")[2], re.IGNORECASE))

    def meaning(word: str) -> str | None:
        flag = flag_of(word)
        if flag is None or vocabulary.is_own(word):
            return _outcome_of(word, vocabulary)
        if (is_coded and word[0].isdecimal()) or (
            word_key(word) == "x" and not roles.keys() & {"approved", "rejected"}
        ):
            return None
        return yes if flag else no

    return translated(cells, meaning, SCHEMA["outcome"])


def says_automatic(cells: pl.Series) -> pl.Series:
    """Whether an outcome is worded as automatic: `auto_approved`, "Approved (auto)"."""
    return satisfying(cells, lambda word: _AUTO.search(_bare(word)))
