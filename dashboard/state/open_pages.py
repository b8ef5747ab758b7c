"""Which pages an audience can open. A page that is not named here is for those who may see everything."""

from oversight_health.analytics.audiences.audience import Audience

_OF_GATES = ("", "trends", "gates", "tools", "controls", "spot-checks")


def may_open(page: str, audience: Audience, *, is_shared: bool, is_guest: bool) -> bool:
    """Every page draws only what its audience may see. This closes those that would be empty, or that can write."""
    if is_guest:
        return page != "sources"
    if audience.sees_everything or page in _OF_GATES:
        return True
    if audience.sees_people:
        return page in ("workload", "advice", "approver", "records")
    if audience.role != "reviewer":
        return page in ("workload", "advice") and audience.role == "manager"
    # Trying other sources or thresholds would reveal withheld figures. A local owner can read the files anyway.
    if page in ("sources", "thresholds"):
        return not is_shared
    return page in ("workload", "advice", "records", "downloads")


def why_closed(audience: Audience, *, is_guest: bool) -> str:
    if is_guest:
        return "Only the dashboard's owner can add a source. Open the whole link that it printed when it started."
    if audience.role == "reviewer":
        return 'This page is closed because the settings have `people = "teams"`: it could point to one person.'
    return (
        f"This page is not open to a {audience.role}. If you need it, ask whoever runs this dashboard for another "
        "role, which is set under `[access]` in its settings."
    )
