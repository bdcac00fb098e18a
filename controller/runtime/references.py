"""Reading the objects that resources refer to, and coming back when those change.

Only names and versions are watched, so a cluster's Secrets are never held in memory. An object's
contents are fetched when someone refers to it, and again only once its version has moved.
"""

import threading
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

from controller.runtime.queue import WorkQueue
from kube.client import Client
from kube.informer import Informer
from kube.objects import Key, Obj, version_of

T = TypeVar("T")


class Reader(NamedTuple):
    """Who to wake: a key in some kind's queue."""

    queue: WorkQueue
    key: Key


class References:
    def __init__(self, client: Client, versions: Informer[str]) -> None:
        self._client, self._resource, self.versions = client, versions.resource, versions
        self._lock = threading.Lock()
        self._memos: dict[Key, dict[Reader, tuple[str, Any] | None]] = {}
        self._targets: dict[Reader, set[Key]] = {}
        self._touched: dict[Reader, set[Key]] = {}
        self.versions.on_change(self._wake)

    def follow(self, reader: Reader, target: Key) -> None:
        """Wake the reader when the target changes, appears or goes."""
        with self._lock:
            self._memos.setdefault(target, {}).setdefault(reader, None)
            self._touched.setdefault(reader, set()).add(target)

    def read(self, reader: Reader, target: Key, keep: Callable[[Obj], T], *, own: bool = False) -> T | None:
        """Follow the target and return `keep(object)`, or None if there is none.

        What `keep` returns stays in memory: for a Secret, let it be a digest. An absence is
        confirmed with the API server, unless the object is the reader's `own`, which it is about to
        create: a Conflict then tells it that the watch was behind.
        """
        self.follow(reader, target)
        memo = self._memos[target][reader]
        if memo and memo[0] == self.versions.get(target):
            kept: T = memo[1]
            return kept
        self._memos[target][reader] = None
        if own and self.versions.covers(target.namespace) and self.versions.get(target) is None:
            return None
        obj = self._client.find(self._resource, target)
        return None if obj is None else self.remember(reader, obj, keep)

    def exists(self, reader: Reader, target: Key) -> bool:
        """Follow the target without reading it. An absence is confirmed with the API server."""
        self.follow(reader, target)
        return self.versions.get(target) is not None or self._client.find(self._resource, target) is not None

    def remember(self, reader: Reader, obj: Obj, keep: Callable[[Obj], T]) -> T:
        """Note an object that the reader has just written, so that the write does not wake it."""
        self.follow(reader, Key.of(obj))
        kept = keep(obj)
        self._memos[Key.of(obj)][reader] = version_of(obj), kept
        return kept

    def end_pass(self, reader: Reader) -> None:
        """Stop following whatever the pass that is ending did not ask for."""
        with self._lock:
            touched = self._touched.pop(reader, set())
            for target in self._targets.pop(reader, set()) - touched:
                del self._memos[target][reader]
                if not self._memos[target]:
                    del self._memos[target]
            if touched:
                self._targets[reader] = touched

    def _wake(self, target: Key, _before: str | None, version: str | None) -> None:
        with self._lock:
            memos = list(self._memos.get(target, {}).items())
        for reader, memo in memos:
            if memo is None or memo[0] != version:
                reader.queue.add(reader.key)
