"""One watch for each kind that Features check. It starts when the first needs it, and ends with the last."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial

import structlog
from prometheus_client import Gauge

from controller.feature.cache import Cache
from controller.feature.health import Unreadable
from controller.feature.query import Query, Readers
from controller.feature.readiness import RELEASES, CachedObject
from controller.runtime.runtime import Runtime
from kube.client import Selection
from kube.errors import KubeError
from kube.objects import Key
from kube.resources import CONFIG_MAPS, DAEMON_SETS, DEPLOYMENTS, SECRETS, STATEFUL_SETS, Resource

# A watch costs a thread, a connection and a cache, and one Feature may name a hundred kinds.
MAX_KINDS = 10
# Nearly every Feature reads some of these, so they never wait for a watch and do not count.
_ALWAYS_WATCHED = (DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS, *RELEASES)
_CONTENTS_UNWANTED = (SECRETS, CONFIG_MAPS)

log = structlog.get_logger()
_WATCHES = Gauge("kubegraft_feature_watches", "Watches that are open because Features need them.", ["resource"])


@dataclass
class _Kind:
    readers: Readers = field(default_factory=Readers)
    caches: list[Cache] = field(default_factory=list)
    """One for each namespace, or a healthy one would hide the error of another. Empty while it waits for a watch."""


class Watches:
    def __init__(self, runtime: Runtime, wake: Callable[[Key], None]) -> None:
        self._runtime, self._wake = runtime, wake
        self._lock = threading.Lock()
        self._queries: dict[Key, frozenset[Query]] = {}
        self._kinds: dict[Resource, _Kind] = {}
        """In the order in which they were asked for, which is that in which they get a watch."""
        runtime.on_stop(self._close_all)

    def follow(self, reader: Key, queries: Iterable[Query]) -> None:
        """From now on, wake the reader for the objects of exactly these queries, as far as they are watched."""
        wanted = frozenset(queries)
        with self._lock:
            before = self._queries.get(reader, frozenset())
            if wanted == before or self._runtime.term.stopping.is_set():
                return
            self._queries[reader] = wanted
            if not wanted:
                del self._queries[reader]
            resources = sorted({query.resource for query in before | wanted if query.watchable}, key=str)
            new = [resource for resource in resources if resource not in self._kinds]
            for resource in resources:
                kind = self._kinds.setdefault(resource, _Kind())
                kind.readers.replace(reader, (each for each in wanted if each.watchable and each.resource == resource))
                if not kind.readers:
                    self._close(resource)
            self._start_waiting()
            if unwatched := [str(resource) for resource in new if not self._kinds[resource].caches]:
                log.warning("Features check too many kinds; listing these on a timer", kinds=unwatched, most=MAX_KINDS)

    def is_watching_all(self, reader: Key) -> bool:
        """If not, the reader has to come back by itself."""
        return all(map(self._caches, self._queries.get(reader, ())))

    def read(self, query: Query) -> list[CachedObject]:
        """The objects of a query that is being followed. Raises NotSynced or Unreadable."""
        if caches := self._caches(query):
            return sorted(obj for cache in caches for obj in cache.read(query))
        return self._list(query)

    def _caches(self, query: Query) -> list[Cache]:
        kind = self._kinds.get(query.resource)
        return kind.caches if kind and query.watchable else []

    def _list(self, query: Query) -> list[CachedObject]:
        found: list[CachedObject] = []
        for selection in self._selections(query.resource, query.selector):
            try:
                for page in self._runtime.client.pages(selection):
                    # An aggregated API may ignore the selector.
                    found += filter(query.selects, map(CachedObject.of, page["items"]))
            except KubeError as error:
                raise Unreadable(selection, error) from error
        return sorted(found)

    def _selections(self, resource: Resource, labels: str = "") -> list[Selection]:
        return self._runtime.scoped(Selection(resource, labels=labels, metadata_only=resource in _CONTENTS_UNWANTED))

    def _start_waiting(self) -> None:
        """A kind keeps its watch while it has readers, so the first few are always those that have one."""
        counted = [resource for resource in self._kinds if resource not in _ALWAYS_WATCHED]
        for resource in (*_ALWAYS_WATCHED, *counted[:MAX_KINDS]):
            if (kind := self._kinds.get(resource)) and not kind.caches:
                self._start(resource, kind)

    def _start(self, resource: Resource, kind: _Kind) -> None:
        kind.caches = [Cache(self._runtime.reflectors, selection) for selection in self._selections(resource)]
        for cache in kind.caches:
            cache.informer.on_change(partial(self._object_changed, kind.readers, cache))
            cache.informer.on_health(partial(self._health_changed, kind.readers, cache))
            cache.informer.start()
            _WATCHES.labels(str(resource)).inc()

    def _close(self, resource: Resource) -> None:
        for cache in self._kinds.pop(resource).caches:
            cache.informer.stop()
            _WATCHES.labels(str(resource)).dec()

    def _close_all(self) -> None:
        with self._lock:
            for resource in list(self._kinds):
                self._close(resource)

    def _object_changed(
        self, readers: Readers, cache: Cache, _key: Key, before: CachedObject | None, after: CachedObject | None
    ) -> None:
        with self._lock:
            if not cache.listed:  # the end of the first list wakes everyone
                return
            for obj in filter(None, (before, after)):
                for reader in readers.selecting(obj):
                    self._wake(reader)

    def _health_changed(self, readers: Readers, cache: Cache) -> None:
        with self._lock:
            if cache.refresh_health():
                for reader in readers.everyone():
                    self._wake(reader)
