"""What a request must pass before any route sees it."""

import base64
import hmac
import ipaddress
import json
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from comps.server import TOKEN_VARIABLE

MOST_BODY_BYTES = 65_536
_REPLY_HEADERS = [
    (b"cache-control", b"no-store"),
    (b"referrer-policy", b"no-referrer"),
    (b"x-content-type-options", b"nosniff"),
    (b"x-frame-options", b"DENY"),
]


def refusal(status: int, reason: str, **more: Any) -> Response:
    return Response(json.dumps({"error": reason}), status, media_type="application/json", **more)


def _names_loopback(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False


def _offered_token(authorization: str) -> bytes:
    """A program sends it as a bearer token, and a browser as the password of any user."""
    scheme, _, credential = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(credential).partition(b":")[2]
    return credential.strip().encode() if scheme.lower() == "bearer" else b""


class Guard:
    """ASGI middleware. It reads the whole body, so that the limit also binds a chunked one."""

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app, self.token = app, token

    def _objection(self, method: str, headers: Headers) -> Response | None:
        if self.token is not None:
            offered = _offered_token(headers.get("authorization", ""))
            if not hmac.compare_digest(offered, self.token.encode()):
                reason = "The token is missing or wrong. Send Authorization: Bearer TOKEN."
                return refusal(401, reason, headers={"www-authenticate": 'Basic realm="comps"'})
        # A web page could otherwise point a name of its own at this machine and read the answers.
        elif not _names_loopback(headers.get("host", "")):
            return refusal(
                421, f"Ask for localhost or 127.0.0.1. Other names need {TOKEN_VARIABLE} to be set."
            )
        # A browser lets any site send a form here, but not JSON.
        kind = headers.get("content-type", "").partition(";")[0].strip().lower()
        if method == "POST" and kind != "application/json":
            return refusal(415, "Send the question with Content-Type: application/json.")
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], *_REPLY_HEADERS]
            await send(message)

        objection, body, more = self._objection(scope["method"], Headers(scope=scope)), b"", True
        while more and objection is None:
            message = await receive()
            body, more = body + message.get("body", b""), message.get("more_body", False)
            if len(body) > MOST_BODY_BYTES:
                reason = f"A request may hold {MOST_BODY_BYTES:,} bytes. Send one subject."
                objection = refusal(413, reason)
        unread = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await (objection or self.app)(scope, replay, send_with_headers)
