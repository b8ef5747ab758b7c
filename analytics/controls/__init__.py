"""The control audit: did refusals hold, and did the right people sign?"""

from oversight_health.analytics.controls.findings import judge_controls
from oversight_health.analytics.controls.measures import ControlMeasures, measure_controls

__all__ = ["ControlMeasures", "judge_controls", "measure_controls"]
