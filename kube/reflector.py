"""Lists and watches, each shared by every cache of the same objects."""

import random
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from enum import Enum, auto
from typing import Protocol

import structlog
from prometheus_client import Counter

from kube.backoff import backoff
from kube.client import Client, Selection, Watch
from kube.errors import ApiError, Gone, KubeError, NotFound, TooManyRequests
from kube.objects import Key, Obj, version_of

# A connection that dies silently is noticed when its watch should have ended, so watches are short.
WATCH_SECONDS = 45
LONGEST_RETRY = 5.0

log = structlog.get_logger()
_FAILURES = Counter("kubegraft_watch_failures_total", "Lists and watches that ended in an error.", ["resource"])


class Origin(Enum):
    """How we came to see an object."""

    LIST = auto()
    WATCH = auto()
    OWN_WRITE = auto()


class Store(Protocol):
    """What a reflector keeps current."""

    optional: bool
    """Whether an API that is not served counts as empty."""

    def put(self, source: "Reflector", key: Key, obj: Obj | None, origin: Origin) -> Callable[[], None] | None:
        """Take in an object, or its deletion. If that is a change, returns a function that announces it."""

    def keys_from(self, source: "Reflector") -> list[Key]: ...

    def listed(self, source: "Reflector") -> None: ...

    def failed(self, source: "Reflector", error: KubeError) -> None: ...

    def recovered(self) -> None: ...


class Reflector:
    """Follows one selection on a thread of its own, and passes each object to its stores."""

    def __init__(self, client: Client, selection: Selection, seconds: int, lock: AbstractContextManager[bool]) -> None:
        self.selection = selection
        self.version = ""
        """The resource version that the stores have reached. Empty while a list is due."""
        self._client, self._seconds, self._lock = client, seconds, lock
        self._stores: tuple[Store, ...] = ()
        self._joining: tuple[Store, ...] = ()
        """No object is kept here, so a store that comes late needs a new list."""
        self._watch: Watch | None = None
        self._stopped = threading.Event()
        self._last_error = ""
        self._failures = _FAILURES.labels(str(selection.resource))  # from 0, or the first would be no increase

    def start(self) -> None:
        threading.Thread(target=self._run, name=f"watch-{self.selection.resource.plural}", daemon=True).start()

    def add(self, store: Store) -> None:
        self._joining += (store,)
        self._interrupt()

    def remove(self, store: Store) -> bool:
        """Returns whether that was the last store, which stops the reflector for good."""
        self._stores = tuple(each for each in self._stores if each is not store)
        self._joining = tuple(each for each in self._joining if each is not store)
        if self._stores or self._joining:
            return False
        self._stopped.set()
        self._interrupt()
        return True

    def publish(self, key: Key, obj: Obj | None, origin: Origin, stores: Sequence[Store] = ()) -> None:
        """Every store has the change before any handler hears of it, since a handler may read several."""
        announcements = [store.put(self, key, obj, origin) for store in stores or self._stores]
        for announce in filter(None, announcements):
            announce()

    def _run(self) -> None:
        failures = 0
        while not self._stopped.is_set():
            began = time.monotonic()
            try:
                if self._admit_joining():
                    self.version = ""
                self.version = self.version or self._list()
                for reached in self._follow(self.version):
                    self.version, failures = reached, 0
            except KubeError as error:
                if self._is_interrupted():
                    continue
                if _needs_relist(error):
                    self.version = ""
                self._note_failure(error)
                if isinstance(error, TooManyRequests):
                    self._stopped.wait(min(error.retry_after, self._seconds))
            except Exception:
                log.exception("watch crashed", resource=str(self.selection.resource))
                self.version = ""
            else:
                if self._is_interrupted() or time.monotonic() - began > 1:
                    failures = 0
                    continue
            # Also reached by a watch that ended at once, as they do while a server shuts down.
            failures += 1
            self._stopped.wait(backoff(failures, first=0.1, longest=LONGEST_RETRY))

    def _admit_joining(self) -> bool:
        with self._lock:
            joined, self._joining = self._joining, ()
            self._stores += joined
        return bool(joined)

    def _list(self) -> str:
        """Returns the version from which a watch can go on."""
        seen, version = set(), ""
        for page in self._client.pages(self.selection):
            version = version_of(page)
            for obj in page["items"]:
                seen.add(key := Key.of(obj))
                self.publish(key, obj, Origin.LIST)
            page.clear()  # or it would stay in memory while the next is parsed
        self._clear_error()
        self._finish_list(self._stores, seen)
        return version

    def _finish_list(self, stores: Sequence[Store], seen: set[Key]) -> None:
        """Whatever a list did not bring was deleted while we were not watching."""
        for store in stores:
            for key in store.keys_from(self):
                if key not in seen:
                    self.publish(key, None, Origin.LIST, stores)
            store.listed(self)

    def _follow(self, since: str) -> Iterator[str]:
        """Pass on one watch's events, yielding each version from which it could resume."""
        seconds = round(self._seconds * random.uniform(1, 1.5))
        watch = self._watch = self._client.watch(self.selection, since, seconds)
        self._clear_error()
        if self._is_interrupted():
            watch.interrupt()
        try:
            for change, obj in watch:
                if change != "BOOKMARK":
                    self.publish(Key.of(obj), None if change == "DELETED" else obj, Origin.WATCH)
                yield version_of(obj)
        finally:
            self._watch = None

    def _note_failure(self, error: KubeError) -> None:
        if isinstance(error, Gone):
            return
        stores = self._stores
        for store in stores:
            store.failed(self, error)
        unserved = [store for store in stores if store.optional and isinstance(error, NotFound)]
        self._finish_list(unserved, set())
        if len(unserved) < len(stores):
            self._failures.inc()
            if str(error) != self._last_error:
                log.warning("watch failed; retrying", resource=str(self.selection.resource), error=str(error))
        self._last_error = str(error)

    def _clear_error(self) -> None:
        self._last_error = ""
        for store in self._stores:
            store.recovered()

    def _is_interrupted(self) -> bool:
        return self._stopped.is_set() or bool(self._joining)

    def _interrupt(self) -> None:
        if watch := self._watch:
            watch.interrupt()


class Reflectors:
    """One reflector for each selection, for as long as some store wants it."""

    def __init__(self, client: Client, watch_seconds: int = WATCH_SECONDS) -> None:
        self._client, self._watch_seconds = client, watch_seconds
        self._lock = threading.RLock()
        self._running: dict[Selection, Reflector] = {}

    def together(self) -> AbstractContextManager[bool]:
        """Stores that subscribe within this block share their first list."""
        return self._lock

    def subscribe(self, selection: Selection, store: Store) -> None:
        with self._lock:
            if selection not in self._running:
                self._running[selection] = Reflector(self._client, selection, self._watch_seconds, self._lock)
                self._running[selection].start()
            self._running[selection].add(store)

    def unsubscribe(self, selection: Selection, store: Store) -> None:
        with self._lock:
            if selection in self._running and self._running[selection].remove(store):
                del self._running[selection]


def _needs_relist(error: KubeError) -> bool:
    """Whether the version we would resume from means nothing to the server any more."""
    if isinstance(error, Gone | NotFound):
        return True
    causes = error.details.get("causes", ()) if isinstance(error, ApiError) else ()
    return any(cause.get("reason") == "ResourceVersionTooLarge" for cause in causes)
