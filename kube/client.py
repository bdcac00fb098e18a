"""Requests to the API server, with dicts in and dicts out.

The official client supplies configuration, credentials and the connection pool. Its typed models
are left alone: they drop unknown fields and take four times the memory.
"""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any
from urllib.parse import urlencode

import orjson
import urllib3

from kube import kubeconfig as kubeconfigs
from kube.errors import ApiError, NotFound, TooManyRequests, Unreachable, from_status
from kube.kubeconfig import Impersonation
from kube.objects import Key, Obj
from kube.resources import Resource

FIELD_MANAGER = "kubegraft"
CONNECT_TIMEOUT = 5.0
# A write may wait on other people's admission webhooks, which get 10 s each by default.
REQUEST_TIMEOUT = 30.0
# A last try with less would turn a clean refusal into a write that may or may not have been applied.
LEAST_TIMEOUT = 1.0
# Parsed, a page takes up to ten times its bytes; these two set the peak memory of a relist.
PAGE_SIZE = 100
MAX_PAGE_BYTES = 4 * 1024 * 1024

_JSON = "application/json"
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"

Query = Mapping[str, str | int | None]


class Patch(StrEnum):
    MERGE = "application/merge-patch+json"
    JSON = "application/json-patch+json"
    STRATEGIC = "application/strategic-merge-patch+json"
    APPLY = "application/apply-patch+yaml"


@dataclass(frozen=True, slots=True)
class Selection:
    """Part of a collection. An empty namespace means all of them."""

    resource: Resource
    namespace: str = ""
    labels: str = ""
    fields: str = ""
    metadata_only: bool = False


@dataclass(frozen=True)
class Client:
    """Safe to share between threads. The variants below share its connections."""

    configuration: Any
    pool: urllib3.PoolManager
    namespace: str = "default"
    timeout: float = REQUEST_TIMEOUT
    acting_as: Impersonation | None = None
    field_manager: str = FIELD_MANAGER
    is_dry_run: bool = False
    before_write: Callable[[], None] | None = None
    read_answer: Callable[[urllib3.BaseHTTPResponse], Obj] | None = None

    @classmethod
    def connect(cls, kubeconfig: str = "", context: str = "") -> "Client":
        return cls(**kubeconfigs.load(kubeconfig, context)._asdict())

    def impersonating(self, user: str) -> "Client":
        return replace(self, acting_as=Impersonation(user))

    def writing_as(self, field_manager: str) -> "Client":
        return replace(self, field_manager=field_manager)

    def with_timeout(self, seconds: float) -> "Client":
        return replace(self, timeout=seconds)

    def dry_run(self) -> "Client":
        """A client whose writes are server-side dry runs."""
        return replace(self, is_dry_run=True)

    def guarded(self, before_write: Callable[[], None]) -> "Client":
        """A client that first calls a function, which may raise, whenever it is about to write."""
        return replace(self, before_write=before_write)

    def reading_with(self, read_answer: Callable[[urllib3.BaseHTTPResponse], Obj]) -> "Client":
        """A client whose answers a function reads and parses, for a caller that has to account for their size."""
        return replace(self, read_answer=read_answer)

    def get(self, resource: Resource, key: Key, subresource: str = "") -> Obj:
        return self.request("GET", resource.path(*key, subresource))

    def find(self, resource: Resource, key: Key, subresource: str = "") -> Obj | None:
        try:
            return self.get(resource, key, subresource)
        except NotFound:
            return None

    def pages(self, selection: Selection, *, first: int = PAGE_SIZE) -> Iterator[Obj]:
        """A consistent snapshot, one page at a time. Pages get shorter where objects are large."""
        resource, token, limit = selection.resource, None, first
        while True:
            reader = self if self.read_answer or limit == 1 else self.reading_with(_read_page)
            try:
                page = reader.request(
                    "GET",
                    resource.path(selection.namespace),
                    query={**_selectors(selection), "limit": limit, "continue": token},
                    accept=_METADATA.format("List") if selection.metadata_only else _JSON,
                )
            except _PageTooLarge:
                limit = max(1, limit // 4)
                continue
            page["items"] = [_typed(item, resource) for item in page.get("items") or ()]
            token = page["metadata"].get("continue")
            yield page
            if not token:
                return
            limit = min(2 * limit, PAGE_SIZE)

    def items(self, resource: Resource, namespace: str = "", *, labels: str = "", fields: str = "") -> Iterator[Obj]:
        for page in self.pages(Selection(resource, namespace, labels, fields)):
            yield from page["items"]

    def items_if_served(self, resource: Resource, namespace: str = "") -> list[Obj]:
        """A kind whose CRD is not installed has none."""
        try:
            return list(self.items(resource, namespace))
        except NotFound:
            return []

    def create(self, resource: Resource, obj: Obj) -> Obj:
        return self.request("POST", resource.path(obj["metadata"].get("namespace", "")), body=obj)

    def replace(self, resource: Resource, obj: Obj, subresource: str = "") -> Obj:
        return self.request("PUT", resource.path(*Key.of(obj), subresource), body=obj)

    def patch(
        self,
        resource: Resource,
        key: Key,
        body: Obj | list[Obj],
        kind: Patch = Patch.MERGE,
        subresource: str = "",
    ) -> Obj:
        return self.request("PATCH", resource.path(*key, subresource), body=body, content_type=kind)

    def apply(self, resource: Resource, obj: Obj) -> Obj:
        """Server-side apply, taking the given fields over from other managers."""
        path = resource.path(*Key.of(obj))
        return self.request("PATCH", path, query={"force": "true"}, body=obj, content_type=Patch.APPLY)

    def delete(self, resource: Resource, key: Key, *, propagation: str = "Background", uid: str = "") -> bool:
        """Returns whether there was something to delete."""
        options: Obj = {"propagationPolicy": propagation}
        if uid:
            options["preconditions"] = {"uid": uid}
        if self.is_dry_run:
            options["dryRun"] = ["All"]  # with a body, the server ignores a deletion's query
        try:
            self.request("DELETE", resource.path(*key), body=options)
        except NotFound:
            return False
        return True

    def watch(self, selection: Selection, since: str, seconds: int) -> "Watch":
        """Follow changes for some seconds. A connection that stays silent for longer is broken."""
        response = self._send_once(
            "GET",
            selection.resource.path(selection.namespace),
            query={
                **_selectors(selection),
                "watch": "true",
                "allowWatchBookmarks": "true",
                "resourceVersion": since,
                "timeoutSeconds": seconds,
            },
            headers={"Accept": _METADATA.format("") if selection.metadata_only else _JSON},
            timeout=seconds + min(seconds, CONNECT_TIMEOUT),
        )
        return Watch(response, selection.resource, self._reaching)

    def text(self, path: str) -> str:
        """For the few paths that do not answer with an object, such as /readyz."""
        response = self._send("GET", path, query={}, headers={})
        with self._reaching():
            return response.data.decode(errors="replace")

    def request(
        self,
        method: str,
        path: str,
        *,
        query: Query | None = None,
        body: Obj | list[Obj] | None = None,
        content_type: str = _JSON,
        accept: str = _JSON,
    ) -> Obj:
        query, headers = dict(query or {}), {"Accept": accept}
        if method != "GET":
            if self.before_write:
                self.before_write()
            headers["Content-Type"] = content_type
            query.setdefault("fieldManager", self.field_manager)
            query.setdefault("dryRun", "All" if self.is_dry_run else None)
        payload = None if body is None else orjson.dumps(body)
        response = self._send(method, path, query=query, headers=headers, body=payload)
        with self._reaching():
            answer: Obj = self.read_answer(response) if self.read_answer else orjson.loads(response.data)
        return answer

    def _at_the_last_moment(self, body: bytes) -> Iterator[bytes]:
        """Ask again once connected, which can take any time. A request without its body has no effect."""
        if self.before_write:
            self.before_write()
        yield body

    def _send(
        self, method: str, path: str, *, query: Query, headers: Mapping[str, str], body: bytes | None = None
    ) -> urllib3.BaseHTTPResponse:
        """A busy server says when to come back. What it turns away has had no effect, so any request may wait."""
        deadline, timeout = time.monotonic() + self.timeout, self.timeout
        while True:
            try:
                return self._send_once(method, path, query=query, headers=headers, timeout=timeout, body=body)
            except TooManyRequests as error:
                timeout = deadline - time.monotonic() - error.retry_after
                if not error.retry_after or timeout < LEAST_TIMEOUT:
                    raise
                time.sleep(error.retry_after)

    def _send_once(
        self,
        method: str,
        path: str,
        *,
        query: Query,
        headers: Mapping[str, str],
        timeout: float,
        body: bytes | None = None,
    ) -> urllib3.BaseHTTPResponse:
        headers = urllib3.HTTPHeaderDict({**headers, "User-Agent": FIELD_MANAGER})
        if body is not None:
            headers["Content-Length"] = str(len(body))
        # Asked each time: this is what picks up a rotated token.
        for credential in self.configuration.auth_settings().values():
            if credential["value"]:
                headers[credential["key"]] = credential["value"]
        if self.acting_as:
            headers.extend(self.acting_as.headers())
        parameters = urlencode({name: value for name, value in query.items() if value not in (None, "")})
        with self._reaching():
            response = self.pool.request(
                method,
                f"{self.configuration.host}{path}?{parameters}",
                body=None if body is None else self._at_the_last_moment(body),
                headers=headers,
                timeout=urllib3.Timeout(connect=min(timeout, CONNECT_TIMEOUT), read=timeout),
                retries=False,
                preload_content=False,
            )
            if response.status >= 300:
                raise _failure(response)
        return response

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        host = self.configuration.host
        try:
            yield
        except orjson.JSONDecodeError:
            raise Unreachable(f"{host} did not answer as a Kubernetes API server does") from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            if isinstance(error, urllib3.exceptions.TimeoutError):
                # What silenced this connection has likely silenced the idle ones, each good for another timeout.
                self.pool.clear()
            raise Unreachable(f"cannot reach the API server at {host}: {error.__cause__ or error}") from error


class Watch:
    """An open watch. Iterating gives (type, object); another thread may interrupt it."""

    def __init__(
        self,
        response: urllib3.BaseHTTPResponse,
        resource: Resource,
        reaching: Callable[[], AbstractContextManager[None]],
    ) -> None:
        self._response, self._resource, self._reaching = response, resource, reaching

    def __iter__(self) -> Iterator[tuple[str, Obj]]:
        pending = b""
        try:
            with self._reaching():
                for chunk in self._response.stream(None):
                    *lines, pending = (pending + chunk).split(b"\n")
                    for event in map(orjson.loads, filter(None, lines)):
                        if event["type"] == "ERROR":
                            raise from_status(event["object"])
                        yield event["type"], _typed(event["object"], self._resource)
        finally:
            self._response.close()
            self._response.release_conn()

    def interrupt(self) -> None:
        with suppress(OSError, ValueError, RuntimeError):  # it has ended by itself
            self._response.shutdown()


class _PageTooLarge(Exception):
    pass


def _read_page(response: urllib3.BaseHTTPResponse) -> Obj:
    body = bytearray()
    for chunk in response.stream():
        body += chunk
        if len(body) > MAX_PAGE_BYTES:
            response.close()
            response.release_conn()
            raise _PageTooLarge
    page: Obj = orjson.loads(body)
    return page


def _failure(response: urllib3.BaseHTTPResponse) -> ApiError:
    status: Obj = {"message": response.data[:200].decode(errors="replace").strip()}
    with suppress(orjson.JSONDecodeError):
        if isinstance(parsed := orjson.loads(response.data), dict):
            status = parsed
    error = from_status({**status, "code": response.status})
    if isinstance(error, TooManyRequests) and (seconds := response.headers.get("Retry-After", "")).isdecimal():
        error.retry_after = max(1, int(seconds))
    return error


def _selectors(selection: Selection) -> Query:
    return {"labelSelector": selection.labels, "fieldSelector": selection.fields}


def _typed(obj: Obj, resource: Resource) -> Obj:
    """List items lack their type, and metadata-only objects carry another."""
    obj["apiVersion"], obj["kind"] = resource.api_version, resource.kind
    return obj
