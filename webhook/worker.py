"""A gunicorn worker that serves every connection from one event loop, where a silent client costs nothing."""

import asyncio
import os
import resource
import signal
import socket
import ssl
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog
import uvloop
from gunicorn.workers import base

from webhook.connection import REQUEST_SECONDS, Connection, Permits

MAX_CONNECTIONS = 1000
# Where a process may open few files, this many are left for the log, the watches and the lookups.
RESERVED_FILES = 100
# How often deadlines are checked. One sweep costs less than a timer for every request.
SWEEP_SECONDS = 1.0
DRAINING_SWEEP_SECONDS = 0.05

log = structlog.get_logger()


class Worker(base.Worker):
    """Its gunicorn application must have `tls_context()`, which is asked for each connection."""

    alive: bool

    def run(self) -> None:
        self._connections: dict[Connection, asyncio.Task[None]] = {}
        self._permits = Permits(self.cfg.threads)
        files, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        self._most = min(MAX_CONNECTIONS, max(files - RESERVED_FILES, files // 2)) if files > 0 else MAX_CONNECTIONS
        uvloop.run(self._serve())

    async def _serve(self) -> None:
        loop, stopping = asyncio.get_running_loop(), asyncio.Event()
        loop.add_signal_handler(signal.SIGTERM, stopping.set)
        for listener in self.sockets:
            listener.setblocking(False)
            loop.add_reader(listener.fileno(), self._accept, listener)
        while self.alive and not stopping.is_set() and os.getppid() == self.ppid:
            self._sweep()
            with suppress(TimeoutError):
                await asyncio.wait_for(stopping.wait(), SWEEP_SECONDS)
        self.alive = False
        await self._drain()

    async def _drain(self) -> None:
        for listener in self.sockets:
            while self._accept(listener):  # closing it would reset those that are waiting
                pass
            asyncio.get_running_loop().remove_reader(listener.fileno())
            listener.close()
        for connection in self._connections:
            connection.drain()
        deadline = time.monotonic() + self.cfg.graceful_timeout
        while self._connections and time.monotonic() < deadline:
            self._sweep()
            await asyncio.sleep(DRAINING_SWEEP_SECONDS)

    def _sweep(self) -> None:
        self.notify()
        now = time.monotonic()
        for connection, task in self._connections.items():
            if connection.deadline <= now:
                task.cancel()

    def _accept(self, listener: socket.socket) -> bool:
        """Returns whether there was a connection to take."""
        try:
            client, _ = listener.accept()
        except (BlockingIOError, ConnectionAbortedError):
            return False
        except OSError as error:  # out of files or memory
            log.warning("cannot accept a connection", error=str(error))
            self._make_room()
            return False
        if len(self._connections) >= self._most:
            self._make_room()
        connection = Connection(self.wsgi, self._permits, idle_seconds=self.cfg.keepalive)
        task = self._connections[connection] = asyncio.create_task(_hold(client, connection, self.app.tls_context))
        task.add_done_callback(partial(self._ended, client, connection))
        return True

    def _make_room(self) -> None:
        """Refusing newcomers would let silent clients lock the API server out.

        Those that have never asked go first, unless they are so few that they may all have just arrived.
        """
        strangers = [each for each in self._connections if not each.has_asked]
        candidates = strangers if len(strangers) > self._most // 2 else list(self._connections)
        if candidates:
            self._connections.pop(min(candidates, key=lambda each: each.heard_at)).cancel()

    def _ended(self, client: socket.socket, connection: Connection, _task: asyncio.Task[None]) -> None:
        self._connections.pop(connection, None)
        connection.release()
        client.close()  # for one that ended before the loop took it over


async def _hold(client: socket.socket, connection: Connection, tls: Callable[[], ssl.SSLContext]) -> None:
    """Lasts as long as the connection does. Cancelling it ends that."""
    try:
        transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
            lambda: connection, client, ssl=tls(), ssl_handshake_timeout=REQUEST_SECONDS
        )
    except OSError as error:
        log.debug("TLS handshake failed", error=str(error))
        return
    try:
        await connection.closed.wait()
    finally:
        transport.abort()
