"""The calls made to a LangGraph Server. All of them only read."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import httpx
from langgraph_sdk.client import SyncLangGraphClient
from langgraph_sdk.schema import ThreadStateSelectField

from oversight_health.connectors.errors import SettingsError, SourceError
from oversight_health.connectors.locations import source_name
from oversight_health.connectors.source_settings import Source

Item = dict[str, Any]
_Result = TypeVar("_Result")

_PAGE = 100
_TIMEOUT = httpx.Timeout(60, connect=5)
_RETRY_SECONDS = (0.5, 1.0, 4.0)
_LONGEST_RETRY_SECONDS = 30
_PASSING_FAULTS = (408, 429, 500, 502, 503, 504)
# Each state's values repeat the whole conversation so far.
_WITHOUT_VALUES: list[ThreadStateSelectField] = ["checkpoint", "parent_checkpoint", "created_at", "metadata", "tasks"]


class Server:
    def __init__(self, client: SyncLangGraphClient) -> None:
        self._client = client

    def threads(self) -> list[Item]:
        # Oldest first, so that a thread made during the read cannot push another off its page.
        return _all_pages(
            lambda seen: self._client.threads.search(
                limit=_PAGE,
                offset=len(seen),
                sort_by="created_at",
                sort_order="asc",
                select=["thread_id", "created_at"],
            ),
            lambda thread: thread["thread_id"],
        )

    def runs(self, thread_id: str) -> list[Item]:
        return _all_pages(
            lambda seen: self._client.runs.list(thread_id, limit=_PAGE, offset=len(seen)), lambda run: run["run_id"]
        )

    def history(self, thread_id: str, subgraph: Any = None) -> list[Item]:
        def page(seen: list[Item]) -> Any:
            # The server takes only this shape for `before`, whatever the SDK's types say.
            before: Any = {"configurable": {"checkpoint_id": _checkpoint_id(seen[-1])}} if seen else None
            return self._client.threads.get_history(
                thread_id, limit=_PAGE, before=before, checkpoint=subgraph, select=_WITHOUT_VALUES
            )

        return _all_pages(page, _checkpoint_id)

    def values(self, thread_id: str, checkpoint: Any) -> Any:
        return _retried(lambda: self._client.threads.get_state(thread_id, checkpoint=checkpoint))["values"]


@contextmanager
def connected(source: Source) -> Iterator[Server]:
    """Errors inside the block become a `SourceError`. None quotes the server, whose reply can repeat the key."""
    name, headers = source_name(source), _credentials(source)
    try:
        # The SDK's own client would fall back on LANGSMITH_API_KEY. With a transport given, no proxy sees the key.
        with httpx.Client(
            base_url=source.location, headers=headers, timeout=_TIMEOUT, transport=httpx.HTTPTransport()
        ) as client:
            yield Server(SyncLangGraphClient(client))
    except httpx.HTTPStatusError as error:
        raise SourceError(_refusal(error.response.status_code, source, has_key=bool(headers))) from None
    except httpx.TimeoutException:
        raise SourceError(f"{name} did not answer in time. Check that the server is up, then try again.") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        problem = "its certificate is not trusted" if "CERTIFICATE" in str(error) else "the connection failed"
        raise SourceError(f"Cannot reach {name}: {problem}. Check the address and that the server is up.") from None


def not_a_server(source: Source) -> str:
    return (
        f"{source_name(source)} does not answer as a LangGraph Server does. Give the server's base URL, such as "
        "http://127.0.0.1:2024. To read a file on the web, download it first."
    )


def _credentials(source: Source) -> dict[str, str]:
    variable = source.api_key_variable
    key = os.environ.get(variable, "").strip().strip("\"'")
    if not key and "api_key_variable" in source.model_fields_set:
        # The setting is not repeated: a key pasted there by mistake must not be printed.
        raise SettingsError(
            f"The environment variable that api_key_variable names for {source_name(source)} is not set. "
            "Set it to the server's key. The setting holds the variable's name, never the key itself."
        )
    if not (key.isascii() and key.isprintable()):
        raise SettingsError(f"{variable} holds a line break or another character that no key has. Set it again.")
    return {"authorization" if key.startswith("Bearer ") else "x-api-key": key} if key else {}


def _refusal(status: int, source: Source, *, has_key: bool) -> str:
    name, variable = source_name(source), source.api_key_variable
    if status in (401, 403):
        problem = f"refused the key in {variable}" if has_key else "asks for a key"
        return f"{name} {problem} (HTTP {status}). Set {variable} to a key that may read every thread and run."
    if status in _PASSING_FAULTS:
        return f"{name} kept failing (HTTP {status}). Check the server's log, then try again."
    return not_a_server(source)


def _checkpoint_id(state: Item) -> Any:
    return state["checkpoint"]["checkpoint_id"]


def _all_pages(fetch: Callable[[list[Item]], Any], id_of: Callable[[Item], object]) -> list[Item]:
    """Every item, once. Items that arrive meanwhile shift the pages, so one can be listed twice."""
    seen: list[Item] = []
    distinct: dict[object, Item] = {}
    while True:
        page = _retried(partial(fetch, seen))
        if not isinstance(page, list):
            raise TypeError("a page is not a list")
        known = len(distinct)
        seen += page
        distinct |= {id_of(item): item for item in page}
        if len(page) < _PAGE:
            return list(distinct.values())
        if len(distinct) == known:
            raise ValueError("the pages do not advance")


def _retried(call: Callable[[], _Result]) -> _Result:
    for seconds in _RETRY_SECONDS:
        try:
            return call()
        except httpx.HTTPStatusError as error:
            if error.response.status_code not in _PASSING_FAULTS:
                raise
            asked = error.response.headers.get("retry-after", "")
            time.sleep(min(int(asked), _LONGEST_RETRY_SECONDS) if asked.isdecimal() else seconds)
        except httpx.TransportError:
            time.sleep(seconds)
    return call()
