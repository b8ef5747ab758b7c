"""Who may reach the dashboard at all. Every request and WebSocket passes through here before Streamlit sees it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from secrets import compare_digest, token_urlsafe
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

HEALTH_PATH = "/_stcore/health"

# A second defence, should escaping fail: the browser may fetch nothing from any other site.
_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}

PARAMETER = "token"
# The printed link holds this, which tells the dashboard's owner from other accounts on the computer. It is new at each
# start and never stored.
SECRET = token_urlsafe(32)


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    hosts: tuple[str, ...]
    """The names that the dashboard answers to. With none, the proxy in front has the say."""
    user_header: str | None
    shows_sample: Callable[[], bool]
    """Asked at each request, since the owner can save a source while the dashboard runs."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        answer = self.app if scope["type"] == "lifespan" else self._answer_to(HTTPConnection(scope))
        await answer(scope, receive, with_headers)

    def _answer_to(self, request: HTTPConnection) -> ASGIApp:
        is_page = request.scope["type"] == "http"
        if refusal := self._refusal(request):
            return PlainTextResponse(refusal, 403) if is_page else WebSocketClose()
        if not (is_page and _brings_secret(request)):
            return self.app
        # The secret leaves the address, so that a copied link or a screenshot does not carry it.
        welcome = RedirectResponse(request.url.remove_query_params(PARAMETER))
        # Browsers send one host's cookies to all its ports, and two dashboards can run at once.
        welcome.set_cookie(f"oversight-{request.url.port}", SECRET, httponly=True)
        return welcome

    def _refusal(self, request: HTTPConnection) -> str | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        if self.hosts and _name_in(host) not in self.hosts:
            return "The dashboard does not answer to this host name. Use the address that it printed when it started."
        # Streamlit would look up the machine's public address to decide about another origin.
        if (origin := headers.get("origin")) and origin.lower().partition("://")[2] != host:
            return "Other sites cannot use the dashboard. Behind a proxy, pass the Host header on unchanged."
        if request.scope["path"] == HEALTH_PATH:
            return None
        if self.user_header:
            users = headers.getlist(self.user_header)
            if len(users) != 1 or not users[0].strip():
                return f"Sign in first. This dashboard is shared through a proxy, which must send {self.user_header}."
        elif not (is_owner(request.cookies) or _brings_secret(request) or self.shows_sample()):
            return "This dashboard is private. Open the whole link that it printed when it last started."
        return None


def _brings_secret(request: HTTPConnection) -> bool:
    return _is_secret(request.query_params.get(PARAMETER, ""))


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _is_secret(text: str) -> bool:
    return compare_digest(text.encode(errors="replace"), SECRET.encode())


def is_owner(cookies: Mapping[str, str]) -> bool:
    """Whether this browser has followed the launcher's link."""
    return any(map(_is_secret, cookies.values()))
