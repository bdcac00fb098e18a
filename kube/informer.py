"""A cache of API objects that a list and a watch keep current."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

import structlog
from prometheus_client import REGISTRY
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from kube.client import Client, Selection
from kube.errors import Forbidden, KubeError
from kube.index import Index
from kube.objects import Key, Obj, version_of
from kube.reflector import Origin, Reflector, Reflectors

T = TypeVar("T")
Handler = Callable[[Key, T | None, T | None], None]

log = structlog.get_logger()


def without_managed_fields(obj: Obj) -> Obj:
    """They are a third of a typical object, and almost nothing reads them."""
    return {
        **obj,
        "metadata": {key: value for key, value in obj["metadata"].items() if key != "managedFields"},
    }


class _Entry(NamedTuple, Generic[T]):
    version: str
    value: T
    source: Reflector


class Informer(Generic[T]):
    """Caches `keep(object)` for each selected object, and nothing where that is None.

    Handlers hear of a change only when what is kept differs. They run on the watch's thread, so
    they should do little more than queue a key. Cached values are shared: never modify one.

    An object on which `keep` or `index` raises is set aside. It has not been deleted, so the value
    of its last readable version stays. With `optional`, an API that is not served counts as empty,
    and is looked for until it appears.
    """

    def __init__(
        self,
        client: Client | Reflectors,
        selections: Sequence[Selection],
        keep: Callable[[Obj], T | None],
        *,
        index: Callable[[T], Iterable[Hashable]] = lambda _: (),
        optional: bool = False,
    ) -> None:
        self.resource, self.optional = selections[0].resource, optional
        self._reflectors = client if isinstance(client, Reflectors) else Reflectors(client)
        self._selections, self._keep, self._terms = selections, keep, index
        self._lock = threading.Lock()
        self._entries: dict[Key, _Entry[T]] = {}
        self._index = Index()
        self._handlers: list[Handler[T]] = []
        self._health_handlers: list[Callable[[], object]] = []
        self._sources: dict[str, Reflector] = {}
        self._unlisted, self._awaited = set(selections), set(selections)
        self.set_aside: dict[Key, Reflector] = {}
        self.synced = threading.Event()
        self.error: KubeError | None = None
        """Why the latest list or watch failed; None while the cache is being kept current."""
        self.changes = 0
        """Counts them, so that what was worked out from the cache can be seen to be still good."""

    def on_change(self, handler: Handler[T]) -> None:
        """Call `handler(key, before, after)` from now on. None stands for absent."""
        self._handlers.append(handler)

    def on_health(self, handler: Callable[[], object]) -> None:
        """Call `handler()` after each list, each failed attempt, and each recovery. See `synced` and `error`."""
        self._health_handlers.append(handler)

    def start(self) -> None:
        _METRICS.informers.add(self)
        for selection in self._selections:
            self._reflectors.subscribe(selection, self)

    def stop(self) -> None:
        _METRICS.informers.discard(self)
        for selection in self._selections:
            self._reflectors.unsubscribe(selection, self)

    def covers(self, namespace: str) -> bool:
        """Whether that namespace has been listed. `synced` does not wait for one that we may not read."""
        return self.synced.is_set() and not any(each.namespace == namespace for each in tuple(self._unlisted))

    @property
    def covers_everything(self) -> bool:
        return not self._unlisted

    def get(self, key: Key) -> T | None:
        entry = self._entries.get(key)
        return entry.value if entry else None

    def version(self, key: Key) -> str:
        """The resource version behind a cached value, or an empty string."""
        entry = self._entries.get(key)
        return entry.version if entry else ""

    def has_reached(self, namespace: str, version: str) -> bool:
        """Whether the watch of a namespace has brought every change up to a resource version."""
        source = self._sources.get(namespace) or self._sources.get("")
        return source is not None and (source.version == version or _is_older(version, source.version))

    def count(self, term: Hashable) -> int:
        return len(self._index[term])

    def keys(self) -> list[Key]:
        with self._lock:
            return list(self._entries)

    def values(self) -> list[T]:
        with self._lock:
            return [entry.value for entry in self._entries.values()]

    def lookup(self, *terms: Hashable) -> list[T]:
        """The values for which `index` gave any of these terms, in order of their keys."""
        with self._lock:
            keys = {key for term in terms for key in self._index[term]}
            return [self._entries[key].value for key in sorted(keys)]

    def absorb(self, obj: Obj) -> None:
        """Take in the answer to our own write, so that the next read need not wait for the watch."""
        if entry := self._entries.get(Key.of(obj)):
            entry.source.publish(Key.of(obj), obj, Origin.OWN_WRITE)

    # What follows is the reflector's side: see `Store`.

    def put(self, source: Reflector, key: Key, obj: Obj | None, origin: Origin) -> Callable[[], None] | None:
        version = version_of(obj) if obj else ""
        if obj and self._is_outdated(key, version, origin):
            return None
        try:
            after = self._keep(obj) if obj else None
            terms = () if after is None else tuple(self._terms(after))
        except Exception:
            if key not in self.set_aside:
                log.exception("cannot read an object; setting it aside", resource=str(self.resource), name=str(key))
            self.set_aside[key] = source
            return None
        with self._lock:
            if obj and self._is_outdated(key, version, origin):  # another thread came first
                return None
            self.set_aside.pop(key, None)
            before = self.get(key)
            if before is not None:
                self._index.remove(key, self._terms(before))
            if after is None:
                self._entries.pop(key, None)
            else:
                self._entries[key] = _Entry(version, after, source)
                self._index.add(key, terms)
            if before == after:
                return None
            self.changes += 1
        return partial(self._announce, key, before, after)

    def keys_from(self, source: Reflector) -> list[Key]:
        with self._lock:
            cached = [key for key, entry in self._entries.items() if entry.source is source]
        return cached + [key for key, its_source in list(self.set_aside.items()) if its_source is source]

    def listed(self, source: Reflector) -> None:
        self._sources[source.selection.namespace] = source
        self._unlisted.discard(source.selection)
        self._stop_awaiting(source.selection)
        self._announce_health()

    def failed(self, source: Reflector, error: KubeError) -> None:
        self.error = error
        if source.selection.namespace and isinstance(error, Forbidden):
            # A listed namespace that is deleted takes our Role with it. The others must not wait for it.
            self._stop_awaiting(source.selection)
        self._announce_health()

    def recovered(self) -> None:
        if self.error:
            self.error = None
            self._announce_health()

    def _is_outdated(self, key: Key, version: str, origin: Origin) -> bool:
        cached = self.version(key)
        match origin:
            case Origin.LIST:
                return False  # believed regardless, since restoring etcd from a backup moves versions backwards
            case Origin.WATCH:
                # What was absorbed stands: just after a CRD changes, a watch still prunes by the old schema.
                return version == cached or _is_older(version, cached)
            case Origin.OWN_WRITE:
                return not cached or _is_older(version, cached)

    def _announce_health(self) -> None:
        for handler in self._health_handlers:
            try:
                handler()
            except Exception:
                log.exception("handler crashed", resource=str(self.resource))

    def _announce(self, key: Key, before: T | None, after: T | None) -> None:
        for handler in self._handlers:
            try:
                handler(key, before, after)
            except Exception:
                log.exception("handler crashed", resource=str(self.resource), name=str(key))

    def _stop_awaiting(self, selection: Selection) -> None:
        self._awaited.discard(selection)
        if not self._awaited and len(self._unlisted) < len(self._selections):
            self.synced.set()


def _is_older(version: str, other: str) -> bool:
    return version.isdigit() and other.isdigit() and int(version) < int(other)


class _Metrics(Collector):
    """Read from the running informers at each scrape, so a stopped one leaves no series behind."""

    def __init__(self) -> None:
        self.informers: set[Informer[Any]] = set()

    def collect(self) -> Iterator[GaugeMetricFamily]:
        synced = GaugeMetricFamily(
            "kubegraft_cache_synced", "1 once every cache of a resource has been filled.", labels=["resource"]
        )
        set_aside = GaugeMetricFamily(
            "kubegraft_cache_unreadable_objects", "Objects that a cache has set aside.", labels=["resource"]
        )
        informers = list(self.informers)
        unsynced = {str(each.resource) for each in informers if not each.covers_everything}
        unreadable = {(str(each.resource), key) for each in informers for key in list(each.set_aside)}
        counts = Counter(resource for resource, _ in unreadable)
        for resource in sorted({str(each.resource) for each in informers}):
            synced.add_metric([resource], resource not in unsynced)
            set_aside.add_metric([resource], counts[resource])
        yield from (synced, set_aside)


_METRICS = _Metrics()
REGISTRY.register(_METRICS)
