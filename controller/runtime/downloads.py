"""Fetching what a resource points at, within limits of size, time and destination."""

import copy
import io
import socket
import ssl
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from typing import IO, Annotated, Any, Self
from urllib.parse import urljoin

import requests
from requests.adapters import HTTPAdapter
from urllib3 import HTTPConnectionPool, HTTPSConnectionPool, PoolManager
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.exceptions import HTTPError
from urllib3.util import parse_url

from crds.urls import address_refusal, redacted, url_refusal
from kube.tls import client_context

MAX_REDIRECTS = 10
CONNECT_SECONDS = 10

_HARMLESS_HEADERS = ("Accept", "If-None-Match", "If-Modified-Since")


@dataclass(frozen=True)
class DownloadSettings:
    download_hosts: Annotated[
        tuple[str, ...], "Fetch charts and scripts only from these hosts; * is a wildcard. Default: from any."
    ] = ()
    download_timeout: Annotated[timedelta, "How long one download may take in all."] = timedelta(minutes=2)


class DownloadError(Exception):
    """Its text is free of credentials. `status` is the HTTP status, if one was the cause."""

    def __init__(self, url: str, cause: str, status: int = 0) -> None:
        super().__init__(f"cannot fetch {redacted(url)}: {cause}")
        self.status = status

    @property
    def concerns_credentials(self) -> bool:
        """Whether a login, a CA or a client certificate may be the cure."""
        return self.status in (401, 403) or isinstance(self, TlsFailed)


class TlsFailed(DownloadError):
    """One side did not accept the other's certificate."""


class TooLarge(DownloadError):
    """Trying again will not help."""


class _Refused(Exception):
    pass


class Downloader:
    """Tries once. Retrying is the work queue's job."""

    def __init__(self, settings: DownloadSettings) -> None:
        self._hosts, self._seconds = settings.download_hosts, settings.download_timeout.total_seconds()
        self._tls: ssl.SSLContext | None = None

    def with_tls(self, context: ssl.SSLContext | None) -> Self:
        changed = copy.copy(self)
        changed._tls = context
        return changed

    def read(
        self,
        url: str,
        *,
        limit: int,
        headers: Mapping[str, str] | None = None,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> bytes:
        body = io.BytesIO()
        self.save(url, body, limit=limit, headers=headers, cancelled=cancelled)
        return body.getvalue()

    def save(
        self,
        url: str,
        sink: IO[bytes],
        *,
        limit: int,
        headers: Mapping[str, str] | None = None,
        cancelled: Callable[[], bool] = lambda: False,
        verbatim: bool = False,
    ) -> Mapping[str, str]:
        """Write the body of a 2xx answer to `sink`, and give its headers. Anything else raises DownloadError.

        `verbatim` ignores Content-Encoding, with which some servers describe a file that is compressed by nature.
        """
        with self.open(url, headers=headers, cancelled=cancelled) as response:
            if not 200 <= response.status_code < 300:
                raise DownloadError(url, f"the server answered {response.status_code}", response.status_code)
            size = 0
            for chunk in response.raw.stream(64 * 1024, decode_content=not verbatim):
                if (size := size + len(chunk)) > limit:
                    raise TooLarge(url, f"it is larger than the limit of {limit} bytes")
                sink.write(chunk)
        return response.headers

    @contextmanager
    def open(
        self,
        url: str,
        *,
        method: str = "GET",
        headers: Mapping[str, str] | None = None,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> Iterator[requests.Response]:
        """The answer at the end of the redirects, whatever its status. Credentials go to the first origin only."""
        with closing(_Watchdog(self._seconds, cancelled)) as watchdog, requests.Session() as session:
            for scheme in ("http://", "https://"):
                session.mount(scheme, _GuardedAdapter(self._tls or client_context()))
            try:
                with self._follow(session, method, url, headers or {}) as response:
                    yield response
            except _Refused as refusal:
                raise DownloadError(url, str(refusal)) from None
            except (requests.RequestException, HTTPError, UnicodeError) as error:
                raise DownloadError(url, watchdog.cause) if watchdog.cause else _explained(url, error) from None
            if watchdog.cause:  # a body of unstated length looks complete when its socket is shut
                raise DownloadError(url, watchdog.cause)

    def _follow(
        self, session: requests.Session, method: str, url: str, headers: Mapping[str, str]
    ) -> requests.Response:
        origin = None
        for _ in range(MAX_REDIRECTS + 1):
            if refusal := url_refusal(url, self._hosts):
                raise _Refused(refusal)
            parts = parse_url(url)
            here = parts.scheme, parts.host, parts.port
            origin = origin or here
            # Prepared apart from the session, which would add credentials from ~/.netrc.
            passed = {name: value for name, value in headers.items() if here == origin or name in _HARMLESS_HEADERS}
            request = requests.Request(method, url, headers={"User-Agent": "kubegraft", **passed}).prepare()
            environment: Any = session.merge_environment_settings(url, {}, True, None, None)
            if requests.utils.select_proxy(url, environment["proxies"]):
                # The proxy makes the connection, so the most we can do is look the name up too.
                with suppress(socket.gaierror):
                    _vetted((parts.host or "").strip("[]"), parts.port)
            timeout = (CONNECT_SECONDS, self._seconds)
            response = session.get_adapter(url).send(request, timeout=timeout, **environment)
            if not response.is_redirect:
                return response
            response.close()
            try:
                url = urljoin(url, response.headers["Location"])
            except ValueError:
                raise _Refused("it redirects to an invalid URL") from None
        raise _Refused(f"it redirects more than {MAX_REDIRECTS} times")


def _explained(url: str, error: BaseException) -> DownloadError:
    """By the innermost reason. The outer ones quote the URL, with whatever is in its query."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    if isinstance(error, ssl.SSLCertVerificationError):
        return TlsFailed(url, f"its certificate is not trusted: {error.verify_message}")
    if isinstance(error, ssl.SSLError) and error.reason:
        return TlsFailed(url, f"TLS failed: {error.reason.lower().replace('_', ' ')}")
    if isinstance(error, OSError) and not isinstance(error, requests.RequestException):
        return DownloadError(url, error.strerror or str(error))
    name = type(error).__name__
    return DownloadError(url, "the answer was cut short" if name == "IncompleteRead" else name)


def _vetted(host: str, port: int | None) -> list[str]:
    addresses = [str(entry[4][0]) for entry in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    if refusal := next(filter(None, map(address_refusal, addresses)), ""):
        raise _Refused(refusal)
    return addresses


class _Watchdog:
    """Shuts a download's sockets when its time is up. Socket timeouts alone let a server drip for ever."""

    current: ContextVar["_Watchdog"] = ContextVar("watchdog")

    def __init__(self, seconds: float, cancelled: Callable[[], bool]) -> None:
        self.cause = ""
        self.sockets: list[socket.socket] = []
        self._done, self._token = threading.Event(), self.current.set(self)
        threading.Thread(target=self._watch, args=(seconds, cancelled), name="download", daemon=True).start()

    def close(self) -> None:
        self._done.set()
        self.current.reset(self._token)
        for each in self.sockets:
            each.close()

    def _watch(self, seconds: float, cancelled: Callable[[], bool]) -> None:
        deadline = time.monotonic() + seconds
        while not self._done.wait(0.1):
            if cancelled() or time.monotonic() > deadline:
                self.cause = "it was cancelled" if cancelled() else f"it took longer than {seconds:g} s"
                for each in self.sockets:
                    with suppress(OSError):
                        each.shutdown(socket.SHUT_RDWR)


class _Connection(HTTPConnection):
    def _new_conn(self) -> socket.socket:
        """Connect to the very address that was checked, so that a second DNS answer cannot differ."""
        failure = OSError("the name has no address")
        for address in _vetted(self.host, self.port):
            try:
                connected = socket.create_connection((address, self.port), CONNECT_SECONDS)
            except OSError as error:
                failure = error
            else:
                _Watchdog.current.get().sockets.append(connected.dup())  # TLS detaches the original
                return connected
        raise failure


class _SecureConnection(_Connection, HTTPSConnection):
    pass


class _Pool(HTTPConnectionPool):
    ConnectionCls = _Connection


class _SecurePool(HTTPSConnectionPool):
    ConnectionCls = _SecureConnection


class _GuardedAdapter(HTTPAdapter):
    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls: dict[str, Any] = {"ssl_context": tls}
        super().__init__()

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, **(kwargs | self._tls))
        _guard(self.poolmanager)

    def proxy_manager_for(self, proxy: str, **kwargs: Any) -> PoolManager:
        if proxy.lower().startswith("socks"):  # its connections would go round the guard
            raise _Refused("downloads cannot use a SOCKS proxy; set HTTPS_PROXY to an http:// or https:// one")
        return _guard(super().proxy_manager_for(proxy, **(kwargs | self._tls)))


def _guard(manager: PoolManager) -> PoolManager:
    manager.pool_classes_by_scheme = {"http": _Pool, "https": _SecurePool}
    return manager
