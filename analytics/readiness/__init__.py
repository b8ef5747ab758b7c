"""Evidence readiness: what the records hold, what each gap hides, and how to close it."""

from oversight_health.analytics.readiness.findings import judge_readiness
from oversight_health.analytics.readiness.measures import ReadinessMeasures, measure_readiness

__all__ = ["ReadinessMeasures", "judge_readiness", "measure_readiness"]
