"""Errors that one more setting would settle."""

from collections.abc import Sequence

from oversight_health.connectors.errors import SourceError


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
