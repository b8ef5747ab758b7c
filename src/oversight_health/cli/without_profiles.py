"""Which commands may read records where teams stand in for people. One that is not named here may not."""

from contextvars import ContextVar

from oversight_health.connectors.errors import SettingsError

RUNNING = ContextVar[tuple[str, dict[str, object]]]("command")
"""The command's function name, and its options."""

# They display only the assessment, or a report of it. A blind sheet says nothing of who decided, how or when.
_OF_THE_ASSESSMENT = ("check", "report", "review", "spot_check")


def refuse_unless_allowed() -> None:
    name, options = RUNNING.get(("", {}))
    # A person's right to their own records holds in any mode.
    if name in _OF_THE_ASSESSMENT or (name == "records" and options.get("person")):
        return
    raise SettingsError(
        'This command works on single records, which `people = "teams"` in the settings rules out: they could point '
        "to one person. Use `oversight check`, or `oversight report`, whose pack holds anonymous decisions."
    )
