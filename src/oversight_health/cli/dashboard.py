"""`oversight dashboard`."""

import sys
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from oversight_health.cli.console import say, showing_progress, warn
from oversight_health.cli.options import AsOf, Config, Pseudonymise, Sample, Sources
from oversight_health.connectors.errors import NoApprovalsError, SettingsError

if TYPE_CHECKING:
    from oversight_health.dashboard.state.dataset import Dataset


def dashboard(
    sources: Sources = None,
    port: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=65535, help="[default: the first free one from 8501]")
    ] = None,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Where to listen. Anything but loopback needs --shared.")
    ] = "127.0.0.1",
    shared: Annotated[
        bool, typer.Option("--shared", help="Serve others through a sign-in proxy. See docs/deploy.md.")
    ] = False,
    user_header: Annotated[
        str, typer.Option(metavar="NAME", help="With --shared, the header in which the proxy names the visitor.")
    ] = "X-Forwarded-User",
    public_host: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="With --shared, answer only to this host name.")
    ] = None,
    refresh: Annotated[
        int, typer.Option(metavar="SECONDS", min=0, max=86_400, help="How often to look for new records; 0 for never.")
    ] = 30,
    as_of: AsOf = None,
    config: Config = None,
    sample: Sample = False,
    pseudonymise: Pseudonymise = False,
) -> None:
    """Serve the dashboard, on the sample data when there is nothing else.

    Example: oversight dashboard checkpoints.sqlite
    """
    from oversight_health.dashboard.server.serving import (
        free_port,
        is_loopback,
        load_libraries,
        opened_in_browser,
        serve,
    )
    from oversight_health.dashboard.state.dataset import Launch, Served

    if not shared and (public_host or not is_loopback(host)):
        raise SettingsError(
            "The dashboard has no sign-in of its own, so it serves only this computer. "
            "To share it, put it behind a sign-in proxy and add --shared: see docs/deploy.md."
        )
    if not user_header.strip():
        raise SettingsError("--user-header is empty. Name the header that the proxy sends, such as X-Forwarded-User.")
    port = free_port(host, port)
    launch = Launch(tuple(sources or ()), config, sample, pseudonymise, as_of, user_header if shared else None, refresh)
    with showing_progress() as progress:
        load_libraries()
        served = Served(launch, progress)
        progress("Assessing the records")
        remarks = _remarks_on(served.dataset, can_map=not shared)
    if shared and not served.dataset.workspace.settings.access.reviewers:
        remarks.append("Nobody can review or see everything yet. List `reviewers` under [access]: see docs/deploy.md.")
    for remark in remarks:
        warn(remark)

    def ready(link: str) -> None:
        say(f"The dashboard is at {link}\nPress Ctrl-C to stop it.")
        if shared:
            say(f"It refuses any request without {user_header}. Let nothing but the proxy reach it.")
        elif sys.stdout.isatty():
            while_serving.enter_context(opened_in_browser(link))

    with suppress(KeyboardInterrupt), ExitStack() as while_serving:
        serve(served, host, port, tuple(public_host or ()), ready)


def _remarks_on(dataset: "Dataset", can_map: bool) -> list[str]:
    """What to say before serving. A fault that no drop-down can mend is raised instead."""
    from oversight_health.connectors.roster import RosterQuestionError

    dataset.workspace.moment(dataset.as_of)
    failed = [attempt for attempt in dataset.attempts if attempt.error]
    for attempt in failed:
        is_another_database = isinstance(attempt.error, NoApprovalsError) and attempt.error.setting == "table"
        can_be_mended = can_map and (attempt.can_be_mapped or attempt.is_lost_upload)
        if attempt.error and (is_another_database or not can_be_mended):
            raise attempt.error
    questions = [attempt.error for attempt in failed]
    questions += [dataset.error] if can_map and isinstance(dataset.error, RosterQuestionError) else []
    if questions:
        return [f"{question}\nYou can also choose this on the dashboard's Sources page." for question in questions]
    if dataset.error:
        raise dataset.error
    snapshot = dataset.snapshot
    has_static_pauses = any(account.suspected_static_gates for account in snapshot.accounts)
    if dataset.attempts and not (can_map and has_static_pauses):
        snapshot.require_approvals()
    warnings = [*snapshot.warnings, *dataset.monthly.warnings]
    sample = "Showing simulated sample data. Name a source, or add one on the Sources page, to see your own."
    return [sample, *warnings] if dataset.workspace.is_sample else warnings
