"""Where two assessments in JSON form differ."""

from collections.abc import Iterator
from math import isclose

# Sentences, which a later release may reword without any change of method.
_WORDING = frozenset({"headline", "title", "message", "next_step", "reasons", "innocent_explanations", "note", "notes"})
# Figures are stored to six decimals, and another processor can round the last one the other way.
_TOLERANCE = 1.5e-6
_LONGEST_VALUE = 60


def differences(stated: object, computed: object, *, same_release: bool = True, place: str = "") -> Iterator[str]:
    """A phrase for each difference. Between releases, wording does not count.

    A missing key always counts. A release that adds one to the JSON must excuse it here by name, for earlier packs.
    """
    if isinstance(stated, dict) and isinstance(computed, dict):
        for key in stated | computed:
            if not same_release and key in _WORDING:
                continue
            inner = f"{place}.{key}".removeprefix(".")
            if key in stated and key in computed:
                yield from differences(stated[key], computed[key], same_release=same_release, place=inner)
            else:
                yield f"{inner} is {'not expected' if key in stated else 'missing'}"
    elif isinstance(stated, list) and isinstance(computed, list):
        if len(stated) != len(computed):
            yield f"{place} has {len(stated):,} entries, where the records give {len(computed):,}"
            return
        for number, pair in enumerate(zip(stated, computed, strict=True)):
            yield from differences(*pair, same_release=same_release, place=f"{place}[{number}]")
    elif not _same(stated, computed):
        yield f"{place or 'it'} is {_brief(stated)}, where the records give {_brief(computed)}"


def _same(stated: object, computed: object) -> bool:
    if isinstance(stated, float) and isinstance(computed, float):
        return isclose(stated, computed, rel_tol=1e-12, abs_tol=_TOLERANCE)
    return stated == computed and isinstance(stated, bool) == isinstance(computed, bool)


def _brief(value: object) -> str:
    text = "something else" if isinstance(value, dict | list) else "null" if value is None else repr(value)
    return text if len(text) <= _LONGEST_VALUE else f"{text[:_LONGEST_VALUE]}…"
