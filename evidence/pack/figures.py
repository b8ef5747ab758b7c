"""The counts, rates and medians of an assessment in JSON form, without the verdicts drawn from them."""

from typing import Any

from pydantic import BaseModel, ConfigDict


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
