"""One HTTP/1.1 connection: its requests, their limits, and their answers in order."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable
from http import HTTPStatus
from typing import cast
from wsgiref.types import WSGIApplication

import httptools
import structlog

from webhook.wsgi import Request, Response, call

# The API server takes 3 MiB and stores 1.5 MiB. A review holds one of each, and JSON escapes
# can make text six times as long: 27 MiB.
MAX_BODY_BYTES = 32 * 1024 * 1024
# Of the URL and the headers.
MAX_HEAD_BYTES = 64 * 1024
# Past this size, a body is read on only when it has a permit.
LARGE_BODY_BYTES = 128 * 1024
# To send a request, and to take its answer. By default, the API server gives up in half that time.
REQUEST_SECONDS = 10.0
# How long a refused request is still read, so that its sender gets our answer instead of a reset.
DISCARD_SECONDS = 2.0
# A connection in use brings a request within this time, and is told with the answer that we are closing.
LAST_CALL_SECONDS = 1.0

_NOT_HTTP = Response.text(HTTPStatus.BAD_REQUEST, "this is not a plain HTTP/1.1 request")
_BODY_TOO_LARGE = Response.text(
    HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"the body is larger than the limit of {MAX_BODY_BYTES} bytes"
)
_HEAD_TOO_LARGE = Response.text(
    HTTPStatus.REQUEST_HEADER_FIELDS_TOO_LARGE, f"the headers are larger than the limit of {MAX_HEAD_BYTES} bytes"
)

log = structlog.get_logger()


class _Refused(Exception):
    """Stops the parser, which passes it on as the context of its own error."""

    def __init__(self, response: Response) -> None:
        self.response = response


class Permits:
    """Large bodies are read a few at a time, which bounds their memory. Small ones never wait."""

    def __init__(self, at_once: int) -> None:
        self._free = at_once
        self._line: deque[Connection] = deque()

    def take(self, connection: "Connection") -> bool:
        """If there is none now, the connection's `take_permit` is called later."""
        if self._free:
            self._free -= 1
            return True
        self._line.append(connection)
        return False

    def give_up(self, connection: "Connection") -> None:
        """A permit, or a place in the line."""
        if connection in self._line:
            self._line.remove(connection)
        elif self._line:
            self._line.popleft().take_permit()
        else:
            self._free += 1


class Connection(asyncio.Protocol):
    """The methods that begin with `on_` are called by the parser."""

    def __init__(self, app: WSGIApplication, permits: Permits, *, idle_seconds: float) -> None:
        self._app, self._permits, self._idle_seconds = app, permits, idle_seconds
        self._parser = httptools.HttpRequestParser(self)
        self._transport: asyncio.Transport
        self._incoming: Request | None = None
        self._unanswered: deque[Request] = deque()
        self._unparsed_bytes = 0
        self._delayed_answer: asyncio.Task[None] | None = None
        self._needs_permit = self._awaits_permit = False
        self._is_paused = self._is_backed_up = False
        self._is_draining = self._has_ended = False
        self.closed = asyncio.Event()
        self.has_asked = False
        self.heard_at = time.monotonic()
        self.deadline = self.heard_at + REQUEST_SECONDS
        """When the worker is to cut it off."""

    def drain(self) -> None:
        """Answer one more request at most."""
        self._is_draining = True
        if not (self._incoming or self._unanswered or self._delayed_answer):
            self.deadline = min(self.deadline, time.monotonic() + LAST_CALL_SECONDS)

    def release(self) -> None:
        """Once it is closed. It and its parser refer to each other, so both would wait for the collector."""
        self._end()
        del self._parser

    def take_permit(self) -> None:
        self._awaits_permit = False
        self._regulate()

    # From the transport

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        if not self._is_draining:
            self.deadline = time.monotonic() + self._idle_seconds

    def connection_lost(self, exc: Exception | None) -> None:
        self._end()
        self.closed.set()

    def pause_writing(self) -> None:
        self._is_backed_up = True

    def resume_writing(self) -> None:
        self._is_backed_up = False
        self._answer()

    def data_received(self, data: bytes) -> None:
        if self._has_ended:
            return
        self.heard_at = time.monotonic()
        self._unparsed_bytes += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            self._refuse(error.__context__.response if isinstance(error.__context__, _Refused) else _NOT_HTTP)
            return
        if self._unparsed_bytes > MAX_HEAD_BYTES:  # the parser holds on to a header until it ends
            self._refuse(_HEAD_TOO_LARGE)
        else:
            self._answer()

    # From the parser

    def on_message_begin(self) -> None:
        self._incoming = Request(self.heard_at)
        self.deadline = self.heard_at + REQUEST_SECONDS

    def on_url(self, part: bytes) -> None:
        self._count_head(len(part)).target += part

    def on_header(self, name: bytes, value: bytes) -> None:
        self._count_head(len(name) + len(value)).headers[name.lower()] = value

    def on_headers_complete(self) -> None:
        request = self._incoming
        assert request
        request.method, request.keeps_alive = self._parser.get_method(), self._parser.should_keep_alive()
        if request.announced_size > MAX_BODY_BYTES:
            raise _Refused(_BODY_TOO_LARGE)
        if request.expects_continue:
            self._transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def on_body(self, part: bytes) -> None:
        assert self._incoming
        self._incoming.body.write(part)
        self._unparsed_bytes, size = 0, self._incoming.body.tell()
        if size > MAX_BODY_BYTES:
            raise _Refused(_BODY_TOO_LARGE)
        if size > LARGE_BODY_BYTES and not self._needs_permit:
            self._needs_permit, self._awaits_permit = True, not self._permits.take(self)

    def on_message_complete(self) -> None:
        assert self._incoming
        self._unanswered.append(self._incoming)
        self._incoming, self._unparsed_bytes, self.has_asked = None, 0, True
        self._give_up_permit()

    def _count_head(self, size: int) -> Request:
        assert self._incoming
        self._incoming.head_size += size
        if self._incoming.head_size > MAX_HEAD_BYTES:
            raise _Refused(_HEAD_TOO_LARGE)
        return self._incoming

    # Answering

    def _answer(self) -> None:
        while self._unanswered and not (self._delayed_answer or self._is_backed_up):
            request = self._unanswered.popleft()
            response, later = call(self._app, request)
            if later:
                self._delayed_answer = asyncio.create_task(self._send_later(request, response, later))
            else:
                self._send(request, response)
        self._regulate()

    async def _send_later(self, request: Request, response: Response, body: Awaitable[bytes]) -> None:
        response = response._replace(body=await body)
        self._delayed_answer = None
        if not self._has_ended:
            self._send(request, response)
            self._answer()

    def _send(self, request: Request, response: Response) -> None:
        is_last = self._is_draining or not request.keeps_alive
        self._transport.write(response.encode(is_last=is_last, with_length=request.method != b"HEAD"))
        if is_last:
            self._end()
            self._transport.close()
        elif not (self._incoming or self._is_backed_up):
            self.deadline = time.monotonic() + self._idle_seconds

    def _refuse(self, response: Response) -> None:
        log.debug("request refused", status=response.status)
        self._transport.write(response.encode(is_last=True))
        self._end()
        self._regulate()

    def _end(self) -> None:
        """Answer nothing more."""
        self._has_ended, self._incoming = True, None
        self._unanswered.clear()
        self._give_up_permit()
        self.deadline = time.monotonic() + DISCARD_SECONDS

    def _give_up_permit(self) -> None:
        if self._needs_permit:
            self._needs_permit = self._awaits_permit = False
            self._permits.give_up(self)

    def _regulate(self) -> None:
        """Read on only while nothing that was read is waiting."""
        should_wait = self._awaits_permit or bool(self._unanswered)
        if should_wait != self._is_paused and not self._transport.is_closing():
            self._is_paused = should_wait
            (self._transport.pause_reading if should_wait else self._transport.resume_reading)()
