"""Comparing the figures that a pack states with those that its records give."""

from collections.abc import Iterator
from math import isclose
from typing import Any

import polars as pl
from pydantic import BaseModel, ConfigDict

from oversight_health.analytics.intervals import share

# Sentences, which a later release may reword without any change of method.
_WORDING = frozenset({"headline", "title", "message", "next_step", "reasons", "innocent_explanations", "note", "notes"})
# Figures are stored to six decimals, and another processor can round the last one the other way.
_TOLERANCE = 1.5e-6
_LONGEST_VALUE = 60

_OF_ANONYMOUS_ROWS = {
    "decisions": pl.len(),
    "approval_rate": share((pl.col("refusable") & (pl.col("outcome") == "approved")).sum(), pl.sum("refusable")),
    "median_wait_seconds": pl.median("wait_seconds"),
    "fast_share": share(pl.sum("too_fast"), pl.sum("timed")),
    "review_time": pl.median("review_seconds"),
}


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


class _Part(BaseModel):
    model_config = ConfigDict(strict=True)


class _Tell(_Part):
    value: float | None
    low: float | None
    high: float | None
    decisions: int


class _Tells(_Part):
    approval_rate: _Tell
    fast_share: _Tell
    review_time: _Tell
    slow_share: _Tell
    top_approver_share: _Tell


class _Summary(_Part):
    requests: int
    decisions: int
    unknown: int
    approval_rate: float | None
    median_wait_seconds: float | None
    wait_is_upper_bound: bool
    top_approver_share: float | None


class _Gate(_Summary):
    gate: str | None
    unanswered: int
    automatic: int
    approvers: int
    effective_approvers: float | None
    tells: _Tells
    withheld: bool = False


class _Approver(_Part):
    approver: str
    decisions: int
    pushbacks: int
    timed: int
    fast: int
    approval_rate: float | None
    median_review_seconds: float | None


class PeriodFigures(_Part):
    period: str
    summary: _Summary
    queue: _Gate
    gates: list[_Gate]
    approvers: list[_Approver]

    def comparable(self) -> dict[str, Any]:
        """Without what depends on verdicts: the order of the lists, and gates that are listed only for a finding."""
        figures = self.model_dump()
        gates = [gate for gate in figures["gates"] if not _is_empty(gate | {"gate": None})]
        return figures | {"gates": _by("gate", gates), "approvers": _by("approver", figures["approvers"])}


class SourceFigures(_Part):
    name: str
    rows_read: int
    records: int
    skipped: dict[str, int]
    unknown_answers: dict[str, int]


class Figures(_Part):
    """The counts, rates and medians of an assessment in JSON form, without the verdicts drawn from them."""

    sources: list[SourceFigures]
    periods: list[PeriodFigures]

    def comparable(self) -> dict[str, Any]:
        sources = [source.model_dump() for source in self.sources]
        return {"sources": sources, "periods": [period.comparable() for period in self.periods]}


def _is_empty(value: object) -> bool:
    return all(map(_is_empty, value.values())) if isinstance(value, dict) else not value


def _by(key: str, rows: list[dict[str, Any]]) -> dict[str, Any]:
    """A name that is listed twice stays twice, so that a true entry cannot cover for a false one."""
    named: dict[str, Any] = {}
    for number, row in enumerate(rows):
        name = repr(row[key])
        named[f"{name} again at {number}" if name in named else name] = row
    return named


def given_figures(period: PeriodFigures) -> dict[str | None, dict[str, Any]]:
    """Those of each gate, and with None of the whole queue, unless they are withheld."""
    return {
        gate.gate: gate.model_dump(include=set(_OF_ANONYMOUS_ROWS))
        | {"fast_share": gate.tells.fast_share.value, "review_time": gate.tells.review_time.value}
        for gate in (period.queue, *period.gates)
        if not gate.withheld
    }


def miscounts(period: PeriodFigures, decisions: pl.DataFrame) -> Iterator[str]:
    """For a pack in which teams stand in for people. Its rows name nobody, so they can only be recounted."""
    summary = period.summary.model_dump()
    yield from differences(summary, period.queue.model_dump(include=set(summary)), place="summary")
    for gate, stated in given_figures(period).items():
        rows = decisions if gate is None else decisions.filter(gate=gate)
        yield from differences(stated, rows.select(**_OF_ANONYMOUS_ROWS).row(0, named=True), place=gate or "queue")
