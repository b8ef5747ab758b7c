"""Gaps in the records that keep a gate from "no signs found", whatever its figures say."""

from collections.abc import Sequence

import polars as pl

from oversight_health.analytics.controls.measure import ControlMeasures
from oversight_health.analytics.scope import MOST_MISSING, Scope
from oversight_health.analytics.wording import counted
from oversight_health.connectors.reading import SourceAccount


class Gaps:
    def __init__(self, scope: Scope, sources: Sequence[SourceAccount], controls: ControlMeasures) -> None:
        self._unchecked = {
            (period, gate): count for period, gate, count in controls.unchecked.group_by("period", "gate").len().rows()
        }
        self._unreadable: dict[str | None, str] = {}
        for source in sources:
            if source.share_lost > MOST_MISSING:
                gates = scope.records.filter(pl.col("source") == source.name)["gate"].unique()
                self._unreadable |= dict.fromkeys(
                    [None, *gates],
                    f"{counted(source.rows_lost, 'row')} of {source.name} could not be read, and may hold decisions. "
                    "Fix those rows or export them again.",
                )

    def at(self, period: str, gate: str | None, decisions: int) -> str | None:
        """What is missing at a gate, or with None in the whole queue, and the next step."""
        if gate in self._unreadable:
            return self._unreadable[gate]
        if self._unchecked.get((period, gate), 0) > MOST_MISSING * decisions:
            return (
                "The roles or signatures that this gate requires could not be checked. "
                "Its evidence note says what is needed."
            )
        return None
