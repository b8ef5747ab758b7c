"""`oversight.toml`: the layers' settings as one model, loaded and saved; and its entry for each source."""

import os
import re
from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches
from itertools import count
from pathlib import Path
from typing import Any, get_args

import tomlkit
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from tomlkit.exceptions import TOMLKitError

from oversight_health.analytics.audiences.audience import AudienceSettings
from oversight_health.analytics.policy import Policy
from oversight_health.connectors.errors import SettingsError
from oversight_health.connectors.locations import holds_secret, is_url, source_name
from oversight_health.connectors.source_settings import VARIABLE, ReadSettings, Source, require_variables
from oversight_health.evidence.evidence_settings import DEFAULT_HISTORY, EvidenceSettings
from oversight_health.evidence.output import replacing

DEFAULT_FILE = Path("oversight.toml")

# Keys that name a file or a server. Their variables may be unset until a command needs them.
_LOCATIONS = {"location", "roster", "history", "font_folder", "signing_key", "urls"}


class Settings(ReadSettings, Policy, EvidenceSettings, AudienceSettings):
    @property
    def policy(self) -> Policy:
        """The analytics' part alone, which holds no path or secret."""
        return Policy(**{name: getattr(self, name) for name in Policy.model_fields})

    @property
    def guarded_tools(self) -> dict[str, str | None]:
        return {
            name: it.ask_when for name, it in self.gates.items() if it.ask_when or it.reversibility == "irreversible"
        }


def load_settings(file: Path) -> Settings:
    """Read a settings file, with variables filled in and paths made absolute."""
    return settings_from(_parse(file).unwrap(), file)


def settings_from(values: Mapping[str, Any], file: Path) -> Settings:
    """Check settings as if they were the contents of `file`."""
    try:
        return Settings.model_validate(_resolve({"history": DEFAULT_HISTORY, **values}, "", file.absolute().parent))
    except ValidationError as error:
        raise SettingsError(f"{file.name}: " + " ".join(map(_explain, error.errors()))) from None


@contextmanager
def editing_settings(file: Path) -> Iterator[tomlkit.TOMLDocument]:
    """Change a settings file, or start one. Comments and `${NAME}` stay; a change that is not valid saves nothing."""
    document = _parse(file) if file.exists() else tomlkit.document()
    yield document
    settings_from(document.unwrap(), file)
    with replacing(file) as draft:
        draft.write_text(tomlkit.dumps(document), encoding="utf-8")


def from_folder(location: str, folder: Path) -> str:
    """A location as a settings file in `folder` gives it: a path inside the folder stays right when that moves."""
    prefix = "sqlite:///" if location.startswith("sqlite:///") else ""
    path = location.removeprefix(prefix)
    if is_url(path) or (Path(path).is_absolute() and not Path(path).is_relative_to(folder)):
        return location
    return prefix + Path(os.path.relpath(path, folder)).as_posix()


def variable_for(source: Source, is_free: Callable[[str], bool]) -> str | None:
    """The environment variable to write in place of a location with a secret in it."""
    if not holds_secret(source.location):
        return None
    words = re.findall(r"[A-Za-z0-9]+", source_name(source).rpartition("/")[2])
    name = "_".join(["OVERSIGHT", *words, "URL"]).upper()
    # Two servers can each have a database of one name.
    return next(filter(is_free, (name if number == 1 else f"{name}_{number}" for number in count(1))))


def _parse(file: Path) -> tomlkit.TOMLDocument:
    try:
        return tomlkit.parse(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise SettingsError(
            f"Cannot read the settings file {file}: {error.strerror}. Check the path, or run `oversight init`."
        ) from None
    except UnicodeDecodeError:
        raise SettingsError(f"{file.name} is not UTF-8 text. Save it again as UTF-8.") from None
    except TOMLKitError as error:
        raise SettingsError(
            f"{file.name} is not valid TOML: {error}. Text needs quotes, and a Windows path needs 'single quotes'."
        ) from None


def _resolve(value: Any, key: str, folder: Path) -> Any:
    if isinstance(value, Mapping):
        return {name: _resolve(item, name, folder) for name, item in value.items()}
    if isinstance(value, list):
        return [_resolve(item, key, folder) for item in value]
    if not isinstance(value, str):
        return value
    text = VARIABLE.sub(lambda variable: os.environ.get(variable[1]) or variable[0], value)
    if key not in _LOCATIONS:
        return require_variables(text)
    if key == "urls" or VARIABLE.search(text):
        return text
    if relative := re.fullmatch(r"(sqlite(?:\+\w+)?:///)(?!/|file:)(.+)", text):
        return f"{relative[1]}{folder / relative[2]}"
    return text if is_url(text) else str(folder / Path(text).expanduser())


def _explain(error: ErrorDetails) -> str:
    *tables, key = [part for part in error["loc"] if part != "[key]"] or [""]
    place = ".".join(str(part + 1 if isinstance(part, int) else part) for part in (*tables, key))
    if error["type"] == "extra_forbidden":
        known = _keys_of(tables)
        nearest = get_close_matches(str(key).lower(), known, n=1, cutoff=0.5)
        hint = f"Did you mean {nearest[0]}?" if nearest else f"The keys there are {', '.join(known)}."
        return f"{place} is not a setting. {hint}"
    if error["type"] == "list_type" and key == "sources":
        return "Start each source with [[sources]], in double brackets."
    hint = " Write a share as a fraction: 0.95 for 95%." if error.get("ctx") == {"le": 1} else ""
    return f"{place}: {error['msg'].removeprefix('Value error, ')}.{hint}"


def _keys_of(tables: list[int | str]) -> list[str]:
    model: type[BaseModel] = Settings
    steps = iter(tables)
    for step in steps:
        annotation: Any = model.model_fields[str(step)].annotation
        if contents := get_args(annotation):
            # A list or dictionary of tables: the next step is an index or a name, not a key.
            annotation = contents[-1]
            next(steps, None)
        model = annotation
    return list(model.model_fields)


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
