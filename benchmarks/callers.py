"""Calling a webhook with as little work as possible, since a client's own time would flatter every ratio."""

import selectors
import socket
import ssl
import time
from collections.abc import Callable, Sequence

import httptools

from kubegraft.sandbox.processes import LOOPBACK

_HEAD = (
    b"POST /mutate?timeout=5s HTTP/1.1\r\nHost: kubegraft-webhook.kubegraft-system.svc:443\r\n"
    b"User-Agent: kube-apiserver-admission\r\nContent-Length: %d\r\nAccept: application/json, */*\r\n"
    b"Content-Type: application/json\r\nAccept-Encoding: gzip\r\n\r\n"
)


class Caller:
    """One keep-alive connection, with the API server's headers. The parser calls the `on_` methods."""

    def __init__(self, context: ssl.SSLContext, port: int) -> None:
        plain = socket.create_connection((LOOPBACK, port), timeout=30)
        plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.socket = context.wrap_socket(plain, server_hostname=LOOPBACK)
        self._parser = httptools.HttpResponseParser(self)

    def send(self, body: bytes) -> None:
        self.sent_at, self._answer, self._is_complete = time.perf_counter(), b"", False
        self.socket.sendall(_HEAD % len(body) + body)

    def receive(self) -> bytes:
        while not self._is_complete:
            if not (received := self.socket.recv(65536)):
                raise ConnectionResetError
            self._parser.feed_data(received)
        if self._parser.get_status_code() != 200:
            raise ConnectionError(self._answer[:200])
        return self._answer

    def receive_patch(self) -> None:
        if b'"patch"' not in self.receive():
            raise ConnectionError("the review was not injected")

    def post(self, body: bytes) -> bytes:
        self.send(body)
        return self.receive()

    def inject(self, body: bytes) -> None:
        self.send(body)
        self.receive_patch()

    def on_body(self, part: bytes) -> None:
        self._answer += part

    def on_message_complete(self) -> None:
        self._is_complete = True


def interleaved(rounds: int, *calls: Callable[[], object]) -> list[list[float]]:
    """Durations for each call. They take turns in short bursts, and the first tenth is a warm-up."""
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds // 10):
        for call, durations in zip(calls, samples, strict=True):
            for _ in range(10):
                began = time.perf_counter()
                call()
                durations.append(time.perf_counter() - began)
    return [durations[rounds // 10 :] for durations in samples]


def saturate(callers: Sequence[Caller], body: bytes, seconds: float) -> list[float]:
    """Each sends its next review as soon as it has an answer. Returns the duration of every review."""
    durations: list[float] = []
    deadline = time.perf_counter() + seconds
    with selectors.DefaultSelector() as selector:
        for caller in callers:
            selector.register(caller.socket, selectors.EVENT_READ, caller)
            caller.send(body)
        while selector.get_map():
            if not (events := selector.select(30)):
                raise TimeoutError
            for caller in (key.data for key, _ in events):
                caller.receive_patch()
                durations.append(time.perf_counter() - caller.sent_at)
                if time.perf_counter() < deadline:
                    caller.send(body)
                else:
                    selector.unregister(caller.socket)
    return durations
