"""Workload: who carries how much, and who could take some of it. Nothing here is about anybody's conduct."""

from oversight_health.analytics.workload.findings import WorkloadJudgement, judge_workload
from oversight_health.analytics.workload.measures import WorkloadMeasures, measure_workload

__all__ = ["WorkloadJudgement", "WorkloadMeasures", "judge_workload", "measure_workload"]
