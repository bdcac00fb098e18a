"""A script's view of a real API server."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from controller.installer.answers import AnswerTooLarge, read_answer
from controller.installer.applying import Applier
from controller.installer.klang.limits import MIB, Abort, Budget
from controller.installer.klang.values import Absent, BadArguments, CallFailed, NotServed
from kube.backoff import backoff
from kube.client import Client, Patch
from kube.discovery import Discovery
from kube.errors import ApiError, Conflict, Forbidden, Invalid, KubeError, NotFound
from kube.objects import Key, Obj, condition_holds, dig, is_deleting
from kube.resources import CRDS, SECRETS, Resource

T = TypeVar("T")

ATTEMPTS = 6
ESTABLISHED_SECONDS = 3
# Pods get 30 s to stop, and a foreground deletion waits for them.
DELETION_SECONDS = 60
MESSAGE_LENGTH = 400
PAGE_ITEMS, PAGE_BYTES = 50, 2 * MIB


class _Undiscovered(KubeError):
    """An API group that may hold a type did not say what it serves."""


class ApiCluster:
    """Good for one run, which is as long as it remembers what the server serves."""

    def __init__(self, client: Client, budget: Budget) -> None:
        self._client, self._budget = client.reading_with(partial(read_answer, budget)), budget
        self._memory = budget.memory
        self._discovery, self._applier = Discovery(self._client), Applier(self._client, budget)
        self._called: dict[str, list[Resource]] = {}

    def resources_called(self, name: str) -> list[Resource]:
        if name not in self._called:
            with self._memory.scope():
                found = self._read(lambda: self._lookup(name, fresh=False) or self._lookup(name, fresh=True))
            if not found:
                raise NotServed(f"the server has no resource type {name[:100]!r}")
            self._called[name] = found
        return self._called[name]

    def resource_of(self, api_version: str, kind: str) -> Resource:
        with _explained():
            resource = self._persistently(lambda: self._discovery.resource(api_version, kind))
        if resource is None:
            raise CallFailed(f"the server does not serve {kind} in {api_version}; install its CRD or change apiVersion")
        return resource

    def get(self, resource: Resource, key: Key) -> Obj:
        return self._read(lambda: self._client.get(resource, key))

    def items(self, resource: Resource, namespace: str, selector: str) -> Iterator[Obj]:
        query: dict[str, str | int] = {"limit": PAGE_ITEMS, "labelSelector": selector}
        while query.get("continue") != "":
            with self._memory.scope():
                yield from self._page(resource, namespace, query)

    def _page(self, resource: Resource, namespace: str, query: dict[str, str | int]) -> Iterator[Obj]:
        """Moves the query on: to the next page, or to smaller pages if this one is too large."""
        size = int(query["limit"])
        client = self._client.reading_with(partial(read_answer, self._budget, limit=PAGE_BYTES if size > 1 else None))
        try:
            page = self._read(lambda: client.request("GET", resource.path(namespace), query=query))
        except AnswerTooLarge:
            query["limit"] = max(1, size // 5)
            return
        query["continue"] = dig(page, "metadata", "continue") or ""
        for item in page.get("items") or ():
            yield {"apiVersion": resource.api_version, "kind": resource.kind} | item

    def apply(self, resource: Resource, obj: Obj) -> str:
        key = Key.of(obj)

        @self._memory.scope()
        def once() -> str:
            if (live := self._client.find(resource, key)) and is_deleting(live):
                self._await_deletion(resource, key)  # a patch would go down with the object
                live = self._client.find(resource, key)
            return self._applier.apply(resource, obj, live)

        with _explained(resource):
            outcome = self._persistently(once, lambda error: _may_pass(error) or isinstance(error, Conflict))
            if resource == CRDS and outcome != "unchanged" and not self._client.is_dry_run:
                self._wait(ESTABLISHED_SECONDS, lambda: condition_holds(self._client.get(CRDS, key), "Established"))
        return outcome

    def patch(self, resource: Resource, key: Key, content_type: str, body: Any) -> Obj:
        # Tried once: a patch that did arrive may not be safe to repeat.
        with _explained(resource):
            return self._client.patch(resource, key, body, Patch(content_type))

    def delete(self, resource: Resource, key: Key) -> bool:
        with _explained(resource):
            try:
                live = self._persistently(lambda: self._client.find(resource, key))
            except Forbidden:  # the right to delete does not imply the right to look
                # Without the UID, a second try might hit a successor.
                return self._persistently(
                    lambda: self._client.delete(resource, key, propagation="Foreground"), _was_turned_away
                )
            if live is None:
                return False
            self._persistently(lambda: self._delete_only(resource, key, dig(live, "metadata", "uid") or ""))
            self._await_deletion(resource, key)
        return True

    def _delete_only(self, resource: Resource, key: Key, uid: str) -> None:
        """Safe to repeat when an answer is lost: it spares a successor, such as a StatefulSet's next pod."""
        try:
            self._client.delete(resource, key, propagation="Foreground", uid=uid)
        except Conflict:
            live = self._client.find(resource, key)
            if live and live["metadata"]["uid"] == uid and not is_deleting(live):
                raise

    def _await_deletion(self, resource: Resource, key: Key) -> None:
        # An object that is there and is not being deleted is a successor.
        if not self._wait(DELETION_SECONDS, lambda: not is_deleting(self._client.find(resource, key) or {})):
            raise CallFailed(f"it is still being deleted after {DELETION_SECONDS} s; see its finalizers")

    def _wait(self, seconds: float, done: Callable[[], bool]) -> bool:
        deadline, rounds = time.monotonic() + seconds, 0
        while not self._persistently(self._memory.scope()(done)):
            if time.monotonic() > deadline:
                return False
            self._budget.pause(backoff(rounds := rounds + 1, first=0.05, longest=1))
        return True

    def _lookup(self, name: str, *, fresh: bool) -> list[Resource]:
        word, _, qualifier = name.lower().partition(".")
        members: dict[tuple[str, str], Resource] = {}
        doubt = ""
        for api_version in self._api_versions(qualifier):
            try:
                offered = self._discovery.group_version(api_version, fresh=fresh)
            except ApiError as error:
                # One broken aggregated API must not hide the others.
                doubt = doubt or f"{api_version} does not say what it serves ({error}); repair it, or write type.group"
                if _was_turned_away(error) or api_version == "v1":
                    raise
                continue
            for served in offered:
                if word in served.names:
                    return [served.resource]
                if name.lower() in served.categories:
                    members.setdefault((served.resource.group, served.resource.kind), served.resource)
        if doubt:
            raise _Undiscovered(doubt)
        return list(members.values())

    def _api_versions(self, qualifier: str) -> Iterator[str]:
        """Those that a type's `.group` or `.version.group` allows, in the server's order of preference."""
        if qualifier in ("", "v1."):
            yield "v1"
        for group in self._client.request("GET", "/apis")["groups"]:
            for version in group["versions"]:
                if qualifier in ("", group["name"], f"{version['version']}.{group['name']}"):
                    yield version["groupVersion"]

    def _read(self, request: Callable[[], T]) -> T:
        try:
            # A refusal may pass too: an account's binding is often created a moment after it.
            return self._persistently(request, lambda error: _may_pass(error) or isinstance(error, Forbidden))
        except NotFound as error:
            raise Absent(_message(error, None)) from None
        except ValueError as error:  # a name that cannot be part of a URL
            raise BadArguments(str(error)[:MESSAGE_LENGTH]) from None
        except Forbidden as error:
            raise Abort(f"a read was refused; grant the right and run the script again: {error}") from None
        except KubeError as error:
            raise Abort(f"a read failed, which the script would take for absence: {error}") from None

    def _persistently(self, request: Callable[[], T], retry_if: Callable[[KubeError], bool] | None = None) -> T:
        for failures in range(1, ATTEMPTS):
            self._budget.check()
            try:
                return request()
            except KubeError as error:
                if not (retry_if or _may_pass)(error):
                    raise
            self._budget.pause(backoff(failures, first=0.25, longest=4))
        return request()


def _may_pass(error: KubeError) -> bool:
    return not isinstance(error, ApiError) or error.code >= 500 or _was_turned_away(error)


def _was_turned_away(error: KubeError) -> bool:
    """Whether the request is known to have had no effect, and may be taken later."""
    return isinstance(error, ApiError) and error.code in (401, 429)


@contextmanager
def _explained(written: Resource | None = None) -> Iterator[None]:
    try:
        yield
    except ValueError as error:  # a name that cannot be part of a URL
        raise CallFailed(str(error)[:MESSAGE_LENGTH]) from None
    except KubeError as error:
        raise CallFailed(_message(error, written)) from None


def _message(error: KubeError, written: Resource | None) -> str:
    """The server quotes what it refuses, at times the whole object."""
    text = str(error)
    if written == SECRETS and isinstance(error, ApiError) and not isinstance(error, Forbidden | NotFound | Conflict):
        fields = ", ".join(cause["field"] for cause in error.details.get("causes", ()) if cause.get("field"))
        return (
            f"the Secret was refused ({error.reason or error.code}); check {fields or 'that its data is base64 text'}"
        )
    if isinstance(error, Invalid) and 'Invalid value: "' in text and len(text) > MESSAGE_LENGTH:
        head, _, quoted = text.partition('Invalid value: "')
        text = head + quoted.rpartition('": ')[2]
    half = MESSAGE_LENGTH // 2
    return text if len(text) <= MESSAGE_LENGTH else f"{text[:half]} ... {text[-half:]}"
