"""When two things that a user said are the same request."""

import re

_WORD = re.compile(r"\w+")
_AGREEING = (
    "yes yeah yep no ok okay sure please thanks thank you go ahead on proceed continue confirm confirmed approve "
    "correct right fine good great perfect sounds looks that s is it this do i d would like to with the and all "
    "very much so next keep going hi hello bye"
)
_ASKS_NOTHING = frozenset(_AGREEING.split())
# Scripts such as Japanese put no space between words.
_UNSPACED_LETTERS = 8


def request_key(text: str) -> str | None:
    """The text without case or punctuation. None if it only agrees or thanks, which people do again and again."""
    words = _WORD.findall(text.casefold())
    telling = [word for word in words if word not in _ASKS_NOTHING]
    is_request = len(telling) > 1 or any(len(word) >= _UNSPACED_LETTERS and not word.isascii() for word in telling)
    return " ".join(words) if is_request else None
