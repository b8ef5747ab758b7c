"""Where a finding's figure stood over some stretch of records. Higher is always worse."""

from dataclasses import dataclass
from math import sqrt

from oversight_health.analytics.intervals import Z, wilson_range
from oversight_health.analytics.wording import percent

# A share has clearly worsened when it has risen by this much, or has covered half the way that was left to 100%.
_CLEAR_RISE = 0.1
# And a number a day, when it has grown by this factor.
_CLEAR_GROWTH = 1.5


@dataclass(frozen=True)
class Level:
    """`count` of `total` records, or `count` decisions in `total` days."""

    count: int
    total: int
    per_day: bool = False

    @property
    def value(self) -> float:
        return self.count / self.total if self.total else 0

    @property
    def likely_range(self) -> tuple[float, float]:
        return wilson_range(self.count, self.total)

    def __str__(self) -> str:
        if not self.total:
            return "none to count"
        return f"{self.value:,.0f}" if self.per_day else f"{self.count:,} of {self.total:,} ({percent(self.value)})"

    def is_clearly_under(self, earlier: "Level") -> bool:
        """By more than chance."""
        if not (self.total and earlier.total):
            return False
        if self.per_day:
            return earlier.value - self.value > Z * sqrt(self.value / self.total + earlier.value / earlier.total)
        return self.likely_range[1] < earlier.likely_range[0]

    def is_clearly_over(self, earlier: "Level") -> bool:
        """By a margin that matters, and by more than chance."""
        if not (self.total and earlier.total):
            return False
        if self.per_day:
            return self.total >= 3 and self.value >= _CLEAR_GROWTH * earlier.value
        margin = min(_CLEAR_RISE, (1 - earlier.value) / 2)
        return self.value - earlier.value >= margin and self.likely_range[0] > earlier.likely_range[1]
