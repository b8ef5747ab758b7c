"""The errors a user can act on. Each message names the input, the problem and the next step."""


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
