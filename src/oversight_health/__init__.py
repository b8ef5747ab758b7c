"""Is the human approval of your AI agents still working, or has it become a rubber stamp?

These four names are the public interface. They load on first use, so that importing the recorder stays light.
"""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from oversight_health.api import assess, read
    from oversight_health.connectors.errors import OversightError
    from oversight_health.recorder import Recorder

__all__ = ["OversightError", "Recorder", "assess", "read"]

_HOMES = {"OversightError": "connectors.errors", "Recorder": "recorder", "assess": "api", "read": "api"}

# Where git cannot make links, as on Windows, a checkout has text files in place of the links to the top-level folders.
if (Path(__file__).parent / "analytics").is_file():
    __path__.append(str(Path(__file__).parents[2]))


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
