"""The errors a user can act on. Each message names the input, the problem and the next step."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class OversightError(Exception):
    """Base of every error raised for bad input. The message is safe to show: it holds no password or key."""


class SettingsError(OversightError):
    """A setting, option or argument cannot be used."""


class SourceError(OversightError):
    """A source cannot be read, or could be read in more than one way."""


class LimitError(SourceError):
    """An input is past one of the `[limits]`."""

    def __init__(self, what: str, limit: str, value: int) -> None:
        super().__init__(
            f"{what} is past the limit {limit} = {value}. "
            f"If it is genuine, raise {limit} under [limits] in oversight.toml."
        )


class MappingError(SourceError):
    """A source can be read once one key of its `[[sources]]` entry is set.

    `setting` is that key, dotted where it is inside a table: "columns.outcome", "date_order", "sheet". `choices` are
    the values worth offering for it, and `fields` is every field that a `columns` setting could name.
    """

    def __init__(self, message: str, setting: str, choices: Sequence[str] = (), fields: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.setting = setting
        self.choices = tuple(choices)
        self.fields = tuple(fields)
        self.location: str | None = None
        """The location of the source that failed. It can hold a password, so it is for matching, not for showing."""


class NoApprovalsError(MappingError):
    """Nothing suggests that a file or table holds approvals. Beside others that do, it is left out and named."""


@contextmanager
def needing_extra(extra: str, purpose: str) -> Iterator[None]:
    """Goes around the import of an optional library."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SourceError(
            f'{purpose} needs the "{extra}" extra, which is not installed (no module {error.name}). Install Oversight '
            f'Health again with it: in a clone, pip install ".[{extra}]" or uv tool install ".[{extra}]".'
        ) from None
