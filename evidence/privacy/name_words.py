"""Finding people's names inside other text, such as a file called marta-approvals.csv."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

_LETTERS = re.compile(r"[^\W\d_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_SERIAL_NUMBER = re.compile(r"[0-9a-fA-F-]{8,}")
# Words in the names of accounts that are nobody's name, and that gates, roles and teams often share.
_IMPERSONAL = {
    *("admin", "agent", "and", "approval", "approver", "assistant", "bot", "customer", "desk", "finance", "for"),
    *("human", "lead", "manager", "name", "ops", "operator", "person", "review", "reviewer", "security", "service"),
    *("staff", "support", "system", "team", "test", "the", "user"),
}
# People's names that are also everyday words in the names of tools, as in pay_bill and grant_access.
_EVERYDAY = {
    *("april", "art", "august", "bank", "banks", "bell", "bill", "bills", "black", "block", "board", "bond", "book"),
    *("box", "branch", "brand", "bridge", "card", "case", "cash", "chance", "chase", "check", "chip", "close", "cook"),
    *("cross", "day", "dean", "drew", "early", "field", "fields", "ford", "frank", "free", "gate", "gates", "gold"),
    *("good", "grace", "grant", "green", "hall", "hand", "head", "hook", "hope", "house", "hunt", "june", "key"),
    *("keys", "king", "lake", "land", "lane", "law", "link", "list", "little", "lock", "long", "low", "major", "mark"),
    *("marks", "max", "may", "min", "money", "new", "page", "park", "pay", "penny", "ping", "pool", "post", "power"),
    *("price", "read", "red", "rich", "root", "sale", "sales", "sharp", "shell", "short", "small", "stock", "strong"),
    *("swift", "token", "wall", "ward", "watch", "weeks", "white", "will", "wire", "young"),
}
# Beside one of these, even an everyday word is a person: ask_bill, grant_signoff.
_BEFORE_A_PERSON = {"ask", "by", "for", "from", "notify", "to", "with"}
_AFTER_A_PERSON = {"approval", "approvals", "approves", "desk", "inbox", "ok", "queue", "s", "signoff"}


@dataclass(frozen=True, repr=False)
class NameWords:
    words: frozenset[str]

    @classmethod
    def of(cls, staff: Iterable[str], others: Iterable[str]) -> Self:
        """Any word of a staff name gives its owner away. Others are often agents, so only a whole name counts."""
        parts = [_words_of_name(name) for name in staff]
        wholes = map("".join, [*parts, *map(_words_of_name, others)])
        words = {*wholes, *(word for words in parts for word in words)} - _IMPERSONAL
        return cls(frozenset(word for word in words if len(word) >= (3 if word.isascii() else 2)))

    def are_in(self, text: str) -> bool:
        words = _words(text)
        candidates = {*words, *map("".join, pairwise(words)), "".join(words)}
        # Some scripts put no space between a name and its neighbours.
        unspaced = [word for word in words if not word.isascii()]
        return not candidates.isdisjoint(self.words) or any(
            name in word for word in unspaced for name in self.words if not name.isascii()
        )

    def are_in_gate(self, gate: str) -> bool:
        """Hiring Bill Jones must not hide pay_bill, because a hidden gate's findings get other ids.

        They cannot keep theirs: an id made from the real name would let anyone test a guess at it, and an auditor
        could not recompute it from a pack.
        """
        words = _words(gate)
        everyday = _EVERYDAY.intersection(words) - {
            word
            for before, word, after in zip(["", *words], words, [*words[1:], ""], strict=False)
            if before in _BEFORE_A_PERSON or after in _AFTER_A_PERSON
        }
        return type(self)(self.words - everyday).are_in(gate)

    def blanked(self, text: str) -> str:
        """The text with "…" for each stretch between spaces that holds a name, or half of one."""
        pieces = re.split(r"(\s+)", text)
        named = {place for place in range(0, len(pieces), 2) if self.are_in(pieces[place])}
        for place in range(0, len(pieces) - 2, 2):
            if not named & {place, place + 2} and self.are_in("".join(pieces[place : place + 3])):
                named |= {place, place + 2}
        return "".join("…" if place in named else piece for place, piece in enumerate(pieces))


def _words_of_name(name: str) -> list[str]:
    # The letters in a hexadecimal id can spell a word by chance.
    account = name.removeprefix("@").partition("@")[0]
    return _words(_SERIAL_NUMBER.sub(lambda run: run[0] if run[0].replace("-", "").isalpha() else " ", account))


def _words(text: str) -> list[str]:
    """Without case or accents, which file names often drop."""
    bare = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.category(c).startswith("M"))
    return _LETTERS.findall(_CAMEL_HUMP.sub(" ", bare).casefold())
