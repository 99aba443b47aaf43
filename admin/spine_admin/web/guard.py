"""What every request passes first, on loopback too: its Host, its origin and its scheme.

Without these checks any web page that someone here opens could read or change the node, through
their browser.
"""

import re
import socket
from dataclasses import dataclass
from ipaddress import ip_address

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from spine_workers.settings import Web

_PROBES = ("/healthz", "/livez")  # they tell nothing, and monitors call them by any name
_HOST = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<name>[\w.-]+))(?::\d{1,5})?", re.ASCII)
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; object-src 'none'; base-uri 'none'; form-action 'self'; "
        "frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


@dataclass(frozen=True)
class Guard:
    app: ASGIApp
    web: Web

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self.app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                is_asset = scope["path"].startswith("/static/")
                headers["Cache-Control"] = "no-cache" if is_asset else "no-store"
            await send(message)

        refusal = None if scope["path"] in _PROBES else self._refusal(scope)
        await (refusal or self.app)(scope, receive, send_with_headers)

    def _refusal(self, scope: Scope) -> PlainTextResponse | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return PlainTextResponse("This host name is not in the setting web.hosts.", 400)
        if not self.web.needs_login and {"forwarded", "x-forwarded-for", "x-real-ip"} & {*headers}:
            return PlainTextResponse("Behind a proxy, set web.proxies, which needs a login.", 403)
        if not self.web.on_loopback and scope["scheme"] != "https":
            return PlainTextResponse("The dashboard answers over HTTPS only.", 403)
        origin = headers.get("origin")
        foreign = origin is not None and origin.lower().partition("://")[2] != host
        if foreign or not _is_own_or_a_link(scope, headers):
            return PlainTextResponse("Requests from other sites are refused.", 403)
        return None

    def _is_ours(self, host: str) -> bool:
        if not (match := _HOST.fullmatch(host)):
            return False
        name = match["v6"] or match["name"]
        if name in ("localhost", *(known.lower() for known in (self.web.bind, *self.web.hosts))):
            return True
        try:  # an address cannot be made to point elsewhere, as a name can
            return ip_address(name).is_loopback or not self.web.on_loopback
        except ValueError:
            return not self.web.on_loopback and name == socket.gethostname().lower()


def _is_own_or_a_link(scope: Scope, headers: Headers) -> bool:
    """Another site, such as the RIS, may link to a page, and may do nothing else."""
    if headers.get("sec-fetch-site", "none") in ("none", "same-origin"):
        return True
    is_page = not scope["path"].startswith(("/api/", "/metrics"))
    return is_page and scope["method"] == "GET" and headers.get("sec-fetch-dest") == "document"
