"""The settings' entries for the sources that a command or a program names, each under a name of its own."""

from collections.abc import Container, Iterable
from itertools import count
from pathlib import Path

from oversight_health.connectors.locations import is_url, source_name
from oversight_health.connectors.source_settings import Source
from oversight_health.settings import Settings


def entry_for(location: str, settings: Settings) -> Source:
    """The settings' entry for a location or name, so that its mappings hold on the command line too."""
    for source in settings.sources:
        if is_url(location) or is_url(source.location):
            same = location == source.location
        else:
            same = Path(location).resolve() == Path(source.location).resolve()
        if same or (location == source.name and not Path(location).exists()):
            return source
    return Source(location=location)


def saver_entry(saver: object, settings: Settings) -> Source:
    """The settings' entry with `location = "saver"`, named after the saver's class unless it has a name."""
    entry = next((entry for entry in settings.sources if Path(entry.location).name == "saver"), Source(location=""))
    return entry.model_copy(update={"name": entry.name or type(saver).__name__})


def named_apart(sources: Iterable[Source]) -> list[Source]:
    """Two files called approvals.csv must not share one name in the findings."""
    named: dict[str, Source] = {}
    for source in sources:
        name = unused_name(source_name(source), named)
        named[name] = source if name == source_name(source) else source.model_copy(update={"name": name})
    return list(named.values())


def unused_name(stem: str, taken: Container[str], ending: str = "") -> str:
    """The stem and ending, with " (2)", " (3)" and so on between them if that is `taken`."""
    names = (f"{stem} ({number}){ending}" if number > 1 else stem + ending for number in count(1))
    return next(name for name in names if name not in taken)
