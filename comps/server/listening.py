"""Opens the socket and runs the server on it."""

import ipaddress
import socket
from contextlib import suppress

import uvicorn

from comps.api.index import Index
from comps.errors import CompsError
from comps.progress import log
from comps.server import TOKEN_VARIABLE
from comps.server.app import make_app

_SHORTEST_TOKEN = 16
_HOW = 'python -c "import secrets; print(secrets.token_urlsafe())" makes one.'


def listen(host: str, port: int, token: str | None) -> socket.socket:
    if token is not None and not (len(token) >= _SHORTEST_TOKEN and token.isascii()):
        raise CompsError(
            f"{TOKEN_VARIABLE} needs at least {_SHORTEST_TOKEN} characters, all ASCII. {_HOW}"
        )
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if token is None and not ipaddress.ip_address(address[0]).is_loopback:
            raise CompsError(
                f"Other machines can reach {host}, so a token is needed. Put one in the "
                f"environment variable {TOKEN_VARIABLE}; {_HOW}"
            )
        listener = socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        raise CompsError(
            f"Cannot listen on {host} port {port} ({error}). Choose another --host or --port."
        ) from None
    # asyncio does not set this on a socket that it is handed, and each reply would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def make_server(index: Index, token: str | None) -> uvicorn.Server:
    """There is no access log: whoever fronts the server keeps one, and knows what it may hold."""
    config = uvicorn.Config(
        make_app(index, token),
        log_level="warning",
        access_log=False,
        server_header=False,
        ws="none",
    )
    return uvicorn.Server(config)


def serve(index: Index, host: str, port: int, token: str | None) -> None:
    """Runs until interrupted."""
    with listen(host, port, token) as listener:
        build, server = index.info()["build"], make_server(index, token)
        address, port = listener.getsockname()[:2]
        shown = f"[{address}]" if ":" in address else address
        log.info(f"Serving build {build} at http://{shown}:{port}/ until Ctrl+C.")
        with suppress(KeyboardInterrupt):  # uvicorn raises it again after a clean stop.
            server.run([listener])
