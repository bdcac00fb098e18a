"""Calling a WSGI application on the event loop, where it must never wait."""

import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import lru_cache
from http import HTTPStatus
from io import BytesIO
from typing import NamedTuple
from urllib.parse import unquote
from wsgiref.types import WSGIApplication, WSGIEnvironment

# Our two additions to the environ.
RECEIVED_AT = "kubegraft.received_at"
"""When the request's first byte came, by `time.monotonic`."""
BODY_LATER = "kubegraft.body_later"
"""An application that has to wait puts an awaitable here. What that gives replaces the body that it returned."""

_CONSTANTS: WSGIEnvironment = {
    "SCRIPT_NAME": "",
    "SERVER_NAME": "kubegraft",
    "SERVER_PORT": "443",
    "SERVER_PROTOCOL": "HTTP/1.1",
    "wsgi.version": (1, 0),
    "wsgi.url_scheme": "https",
    "wsgi.errors": sys.stderr,
    "wsgi.multithread": False,
    "wsgi.multiprocess": False,
    "wsgi.run_once": False,
}


@dataclass(slots=True)
class Request:
    received_at: float
    method: bytes = b""
    target: bytes = b""
    headers: dict[bytes, bytes] = field(default_factory=dict)
    """By their names in lower case."""
    head_size: int = 0
    body: BytesIO = field(default_factory=BytesIO)
    keeps_alive: bool = False

    @property
    def announced_size(self) -> int:
        """The parser has checked that it is a number."""
        return int(self.headers.get(b"content-length", 0))

    @property
    def expects_continue(self) -> bool:
        return self.headers.get(b"expect", b"").lower() == b"100-continue"


class Response(NamedTuple):
    status: str
    headers: list[tuple[str, str]]
    body: bytes

    @classmethod
    def text(cls, status: HTTPStatus, message: str) -> "Response":
        headers = [("Content-Type", "text/plain; charset=utf-8")]
        return cls(f"{status.value} {status.phrase}", headers, f"{message}\n".encode())

    def encode(self, *, is_last: bool, with_length: bool = True) -> bytes:
        lines = [f"{name}: {value}\r\n" for name, value in self.headers if name != "Content-Length"]
        if with_length:
            lines.append(f"Content-Length: {len(self.body)}\r\n")
        lines.append("Connection: close\r\n" if is_last else "Connection: keep-alive\r\n")
        return f"HTTP/1.1 {self.status}\r\n{''.join(lines)}\r\n".encode("latin-1") + self.body


def call(app: WSGIApplication, request: Request) -> tuple[Response, Awaitable[bytes] | None]:
    """The response, and its real body if that comes later."""
    started: list[tuple[str, list[tuple[str, str]]]] = []
    parts: list[bytes] = []

    def start_response(status: str, headers: list[tuple[str, str]], _error: object = None) -> Callable[[bytes], None]:
        started.append((status, headers))
        return parts.append

    environ = _environ(request)
    result = app(environ, start_response)
    try:
        parts.extend(result)
    finally:
        if hasattr(result, "close"):
            result.close()
        request.body.close()  # an exception in the application may keep the environ until the next collection
    return Response(*started[-1], b"".join(parts)), environ.get(BODY_LATER)


def _environ(request: Request) -> WSGIEnvironment:
    path, _, query = request.target.decode("latin-1").partition("?")
    environ = _CONSTANTS.copy()
    for name, value in request.headers.items():
        environ[_variable(name)] = value.decode("latin-1")
    environ["REQUEST_METHOD"] = request.method.decode()
    environ["PATH_INFO"], environ["QUERY_STRING"] = unquote(path, "latin-1"), query
    environ["CONTENT_LENGTH"], environ["wsgi.input"] = str(request.body.tell()), request.body
    environ[RECEIVED_AT] = request.received_at
    request.body.seek(0)
    return environ


@lru_cache(maxsize=32)
def _variable(header: bytes) -> str:
    name = header.decode("latin-1").upper().replace("-", "_")
    return name if name in ("CONTENT_TYPE", "CONTENT_LENGTH") else f"HTTP_{name}"
