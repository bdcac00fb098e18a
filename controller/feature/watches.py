"""Watches that start when the first Feature needs them, and end with the last."""

import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from prometheus_client import Gauge

from controller.feature.readiness import RELEASES, CachedObject
from controller.runtime.runtime import Runtime
from kube.client import Selection
from kube.errors import KubeError, NotFound
from kube.informer import Informer
from kube.objects import Key
from kube.resources import CONFIG_MAPS, DAEMON_SETS, DEPLOYMENTS, SECRETS, STATEFUL_SETS, Resource

# A catalogue of Features has about a hundred selectors for these kinds, too many for a thread and a
# connection each. Other kinds are seldom checked and may be huge, so the server filters those.
_WATCHED_WHOLE = (DEPLOYMENTS, STATEFUL_SETS, DAEMON_SETS, *RELEASES)
_CONTENTS_UNWANTED = (SECRETS, CONFIG_MAPS)

POLL_SECONDS = 0.1
# Enough for a watch to come back by itself after a restart of the API server, with no status written.
# That goes for a refusal too: a server that is starting refuses everyone until it has read its roles.
PATIENCE_SECONDS = 30

_WATCHES = Gauge("kubegraft_feature_watches", "Watches that are open because Features need them.", ["resource"])


class NotSynced(Exception):
    """A watch has only just started. Its readers are woken when it has something to say."""


class Unreadable(Exception):
    def __init__(self, selection: Selection, error: KubeError) -> None:
        super().__init__(str(error))
        self.selection, self.error = selection, error


@dataclass(frozen=True)
class Query:
    resource: Resource
    selector: str
    """As `kube.selectors.to_query` writes it."""

    @cached_property
    def _labels(self) -> list[str]:
        return self.selector.split(",") if self.selector else []

    def selects(self, obj: CachedObject | None) -> bool:
        return obj is not None and all(label in obj.labels for label in self._labels)

    @property
    def selection(self) -> Selection:
        labels = "" if self.resource in _WATCHED_WHOLE else self.selector
        return Selection(self.resource, labels=labels, metadata_only=self.resource in _CONTENTS_UNWANTED)


class _Watch:
    """One informer, who reads it, and its health as they have been told it."""

    def __init__(self, informer: Informer[CachedObject]) -> None:
        self.informer = informer
        self.readers: dict[Key, list[Query]] = {}
        self.listed = False
        self.error: KubeError | None = None
        self._healthy_at = time.monotonic()

    def refresh(self) -> bool:
        """Returns whether the readers have something new to learn."""
        listed, error, now = self.informer.synced.is_set(), self.informer.error, time.monotonic()
        if error is None or isinstance(error, NotFound):  # an API that has gone has no objects
            error, self._healthy_at = None, now
        elif listed and now - self._healthy_at < PATIENCE_SECONDS:
            error = self.error
        if (listed, type(error)) == (self.listed, type(self.error)):
            return False
        self.listed, self.error = listed, error
        return True


class Watches:
    def __init__(self, runtime: Runtime, wake: Callable[[Key], None]) -> None:
        self._runtime, self._wake = runtime, wake
        self._lock = threading.Lock()
        self._open: dict[Selection, _Watch] = {}
        self._monitor: threading.Thread | None = None
        runtime.on_stop(self._close_all)

    def follow(self, reader: Key, queries: Iterable[Query]) -> None:
        """From now on, wake the reader for the objects of exactly these queries."""
        wanted: dict[Selection, list[Query]] = {}
        for query in queries:
            for selection in self._runtime.scoped(query.selection):
                wanted.setdefault(selection, []).append(query)
        with self._lock:
            if self._runtime.term.stopping.is_set():
                return
            for selection, its_queries in wanted.items():
                (self._open.get(selection) or self._start(selection)).readers[reader] = its_queries
            for selection in self._open.keys() - wanted.keys():
                self._open[selection].readers.pop(reader, None)
                if not self._open[selection].readers:
                    self._close(selection)

    def read(self, query: Query) -> list[CachedObject]:
        """The objects of a query that is being followed. Raises NotSynced or Unreadable."""
        found: list[CachedObject] = []
        for selection in self._runtime.scoped(query.selection):
            watch = self._open.get(selection)
            if watch and (error := watch.error):
                raise Unreadable(selection, error)
            if not watch or not watch.listed:
                raise NotSynced
            found += filter(query.selects, watch.informer.values())
        return sorted(found)

    def fetch(self, query: Query) -> list[CachedObject]:
        """The same by asking the server, for a kind that cannot be watched."""
        found: list[CachedObject] = []
        for selection in self._runtime.scoped(query.selection):
            try:
                for page in self._runtime.client.pages(selection):
                    found += filter(query.selects, map(CachedObject.of, page["items"]))
            except KubeError as error:
                raise Unreadable(selection, error) from error
        return sorted(found)

    def _start(self, selection: Selection) -> _Watch:
        # An informer for each namespace, or a healthy one would hide the error of another.
        watch = self._open[selection] = _Watch(
            Informer(self._runtime.reflectors, [selection], CachedObject.of, optional=True)
        )
        watch.informer.on_change(lambda _key, before, after: self._changed(watch, before, after))
        watch.informer.start()
        _WATCHES.labels(str(selection.resource)).inc()
        if self._monitor is None:
            self._monitor = threading.Thread(target=self._report_health, name="feature-watches", daemon=True)
            self._monitor.start()
        return watch

    def _close(self, selection: Selection) -> None:
        self._open.pop(selection).informer.stop()
        _WATCHES.labels(str(selection.resource)).dec()

    def _close_all(self) -> None:
        with self._lock:
            for selection in list(self._open):
                self._close(selection)

    def _changed(self, watch: _Watch, before: CachedObject | None, after: CachedObject | None) -> None:
        with self._lock:
            if not watch.listed:
                return
            for reader, queries in watch.readers.items():
                if any(query.selects(before) or query.selects(after) for query in queries):
                    self._wake(reader)

    def _report_health(self) -> None:
        """An informer announces objects only, and no worker should wait for a long list to end."""
        while not self._runtime.term.stopping.wait(POLL_SECONDS):
            with self._lock:
                for watch in self._open.values():
                    if watch.refresh():
                        for reader in watch.readers:
                            self._wake(reader)
