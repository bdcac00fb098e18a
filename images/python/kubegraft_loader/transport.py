"""What the agent gets in place of `httplib2`: every request it makes comes through here.

A request goes to the configured server whatever its URL, follows no redirect, and is sent only once the
pin has matched. As in the agent itself, the pin alone identifies the server, so a private CA needs no setting.

It is loaded as the agent's modules are, so `http` and `ssl` below are the private copies.
"""

import base64
import encodings.idna  # noqa: F401 - the first lookup of a name would import it, outside `work_lock`
import errno
import hashlib
import http.client
import os
import select
import ssl
import weakref
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from kubegraft_loader import log, settings, threads

# The server holds a poll open for about a minute. The agent's own limit is eight hours.
TIMEOUT_SECONDS = 300
MAX_ANSWER_BYTES = 16 * 1024 * 1024

# The agent subclasses this, to check the pin. The subclass is never used.
HTTPSConnectionWithTimeout = http.client.HTTPConnection

_sockets: "weakref.WeakSet[ssl.SSLSocket]" = weakref.WeakSet()


class WrongPin(OSError):
    pass


class _Socket(ssl.SSLSocket):
    """Never blocks inside OpenSSL, so that it holds `work_lock` for as long as it is in there."""

    def do_handshake(self, *arguments: Any) -> Any:
        return self._when_ready(super().do_handshake, *arguments)

    def read(self, *arguments: Any) -> Any:
        return self._when_ready(super().read, *arguments)

    def send(self, *arguments: Any) -> Any:
        return self._when_ready(super().send, *arguments)

    def _when_ready(self, operation: Callable[..., Any], *arguments: Any) -> Any:
        while True:
            poll = threads.poll()
            try:
                return operation(*arguments)
            except ssl.SSLWantReadError:
                poll.register(self, select.POLLIN)
            except ssl.SSLWantWriteError:
                poll.register(self, select.POLLOUT)
            if not threads.unlocked(poll.poll, TIMEOUT_SECONDS * 1000):
                raise TimeoutError("the server did not answer")


class _Connection(http.client.HTTPConnection):
    default_port = 443

    def __init__(self, route: settings.Route) -> None:
        super().__init__(route.server, timeout=TIMEOUT_SECONDS)
        self._pins, self._server_name = route.pins, self.host
        if proxy := route.proxy:
            token = base64.b64encode(proxy.credentials.encode()).decode()
            self.set_tunnel(self.host, self.port, {"Proxy-Authorization": f"Basic {token}"} if token else None)
            self.host, self.port = proxy.host, proxy.port

    def connect(self) -> None:
        threads.unlocked(super().connect)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.check_hostname, context.verify_mode, context.sslsocket_class = False, ssl.CERT_NONE, _Socket
        self.sock.setblocking(False)
        self.sock = context.wrap_socket(self.sock, server_hostname=self._server_name, do_handshake_on_connect=False)
        _sockets.add(self.sock)
        self.sock.do_handshake()
        pin = pin_of(self.sock.getpeercert(binary_form=True) or b"")
        if pin not in self._pins:
            raise WrongPin(f"the certificate of {self._server_name} has the pin {pin}, which is not the Secret's")


class Client:
    """The part of `httplib2.Http` that the agent uses."""

    def __init__(self, route: settings.Route) -> None:
        self._route, self._warned = route, False

    def request(
        self, url: str, method: str, body: str | bytes | None, headers: dict[str, str], **_: object
    ) -> tuple[dict[str, int], bytes]:
        target = urlsplit(url)._replace(scheme="", netloc="").geturl()
        connection = _Connection(self._route)
        try:
            connection.connect()
            connection.request(method, target, body, headers | {"Authorization": f"Bearer {settings.read('key')}"})
            with connection.getresponse() as answer:
                content = answer.read(MAX_ANSWER_BYTES)
                # Half a blocklist would let the agent show what the other half hides.
                if answer.length or answer.read(1):
                    raise http.client.HTTPException("the answer is cut short, or too long")
                return {"status": answer.status}, content
        except (OSError, http.client.HTTPException) as error:
            if isinstance(error, WrongPin) and not self._warned:
                self._warned = True
                log.left_out(error)
            # The agent retries only after an OSError, and fails on one without a number.
            raise OSError(errno.EIO, f"{type(error).__name__}: {error}") from None
        finally:
            connection.close()

    def close(self) -> None:
        """No connection outlives its request."""


def close_inherited() -> None:
    """For a forked child, which would keep its parent's poll open."""
    for each in _sockets:
        if each.fileno() >= 0:
            os.close(each.detach())


def pin_of(certificate: bytes) -> str:
    """The SHA-256 of a DER certificate's SubjectPublicKeyInfo (RFC 5280, section 4.1)."""
    fields = _members(_members(certificate)[0])
    # Serial number, algorithm, issuer, validity and subject come first, after a version that is optional.
    return hashlib.sha256(fields[6 if fields[0][0] == 0xA0 else 5]).hexdigest()


def _members(sequence: bytes) -> list[bytes]:
    rest, members = sequence[_extent(sequence)[0] :], []
    while rest:
        size = sum(_extent(rest))
        members.append(rest[:size])
        rest = rest[size:]
    return members


def _extent(element: bytes) -> tuple[int, int]:
    """The sizes of the header and the content. OpenSSL lets looser forms than DER through, and we must not."""
    if element[0] & 0x1F == 0x1F or element[1] == 0x80:
        raise ssl.SSLError("the server's certificate is not in DER")
    if element[1] < 0x80:
        return 2, element[1]
    header = 2 + element[1] - 0x80
    return header, int.from_bytes(element[2:header], "big")
