"""The findings that are a number of events, each of which needs its own answer. Any other is one lasting condition."""

from oversight_health.analytics.controls.coverage import CONTROL_KINDS
from oversight_health.analytics.spot_checks.bad_approvals import BAD_APPROVAL

EVENT_KINDS = (*CONTROL_KINDS, BAD_APPROVAL)
