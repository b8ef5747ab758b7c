"""Who may reach the dashboard at all. Every request and WebSocket passes through here before Streamlit sees it."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from starlette.websockets import WebSocketClose

HEALTH_PATH = "/_stcore/health"

# A second defence, should escaping fail: the browser may fetch nothing from any other site.
_RESPONSE_HEADERS = {
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; frame-ancestors 'self'",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    hosts: tuple[str, ...]
    """The names that the dashboard answers to. With none, the proxy in front has the say."""
    user_header: str | None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_RESPONSE_HEADERS)
            await send(message)

        refusal = None if scope["type"] == "lifespan" else self._refusal(Headers(scope=scope), scope["path"])
        if refusal is None:
            await self.app(scope, receive, with_headers)
        else:
            await (PlainTextResponse(refusal, 403) if scope["type"] == "http" else WebSocketClose())(
                scope, receive, send
            )

    def _refusal(self, headers: Headers, path: str) -> str | None:
        host = headers.get("host", "").lower()
        if self.hosts and _name_in(host) not in self.hosts:
            return "The dashboard does not answer to this host name. Use the address that it printed when it started."
        # Streamlit would look up the machine's public address to decide about another origin.
        if (origin := headers.get("origin")) and origin.lower().partition("://")[2] != host:
            return "Other sites cannot use the dashboard. Behind a proxy, pass the Host header on unchanged."
        if self.user_header and path != HEALTH_PATH:
            users = headers.getlist(self.user_header)
            if len(users) != 1 or not users[0].strip():
                return f"Sign in first. This dashboard is shared through a proxy, which must send {self.user_header}."
        return None


def _name_in(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None
