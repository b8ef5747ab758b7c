"""Links to a thread's timeline, for those who may open one."""

from oversight_health.analytics.findings import Finding
from oversight_health.analytics.wording import counted
from oversight_health.dashboard.components.markup import Html, link
from oversight_health.dashboard.state.view import View


def may_open_threads(view: View) -> bool:
    """A timeline holds every approver of its thread, with times of day and arguments."""
    return view.visit.audience.sees_everything


def thread_address(view: View, thread_id: str) -> str:
    return view.address("tools", thread=thread_id) if may_open_threads(view) else ""


def threads_link(view: View, finding: Finding, classes: str = "") -> Html | None:
    """To the one thread that a finding on actions cites, or to the list of them."""
    threads = finding.thread_ids
    if len(threads) == 1 and may_open_threads(view):
        return link(thread_address(view, threads[0]), "See the thread", classes=classes)
    address = view.address("tools", finding=finding.id)
    return link(address, f"See {counted(len(threads), 'thread')}", classes=classes) if threads else None
