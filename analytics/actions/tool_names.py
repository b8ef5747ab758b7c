"""Which tools to ask about first. A name may prompt the question whether a tool can be undone, and never answers it."""

import re

WHERE_TO_SORT = "under “Sort the tools” in the dashboard, or with `reversibility` in the settings"

_VERBS = (
    "book cancel charge close delete deploy destroy drop email erase execute grant issue merge pay post publish purge "
    "refund remove revoke send submit terminate transfer wipe wire"
)
_LASTING = frozenset(_VERBS.split())
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_LOOKING = frozenset(("get", "list", "search", "find", "read", "lookup", "check"))


def sounds_lasting(tool: str) -> bool:
    words = [word.lower() for word in _WORD.findall(tool)]
    return not _LASTING.isdisjoint(words) and _LOOKING.isdisjoint(words[:1])
