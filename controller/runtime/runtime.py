"""The watches and workers of one term of leadership."""

import sys
import time
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from controller.runtime.loop import Loop
from controller.runtime.memory import MemoryBudget
from controller.runtime.references import Reader, References
from controller.runtime.tasks import Pool
from controller.runtime.term import Term
from crds.outcome import Outcome
from kube.client import Client, Selection
from kube.informer import Informer
from kube.objects import Key, Obj, version_of
from kube.reflector import Reflectors
from kube.resources import NAMESPACES, Resource

T = TypeVar("T")
H = TypeVar("H", bound=Hashable)

# Inside the 30 s that a pod gets to stop, with time left to release the Lease.
GRACE_SECONDS = 20


class Runtime:
    """Kinds register what they need while they are constructed; `start` then sets it all going."""

    def __init__(
        self,
        client: Client,
        term: Term,
        namespaces: Sequence[str],
        own_namespace: str,
        memory: MemoryBudget | None = None,
        kinds: Sequence[str] = (),
    ) -> None:
        self.client = client.guarded(term.check)
        self.term = term
        self.namespaces = tuple(namespaces)
        """The namespaces to work in; empty for all."""
        self.own_namespace = own_namespace
        self.kinds = tuple(kinds)
        """The switches that are on in this process."""
        self.reflectors = Reflectors(self.client)
        """Informers of the same selection share one list and one watch, whichever kinds they serve."""
        self.tasks = Pool(term, memory or MemoryBudget(sys.maxsize))
        self._informers: list[Informer[Any]] = []
        self._loops: list[Loop] = []
        self._references: dict[Resource, References] = {}
        self._shared: dict[Hashable, Any] = {}
        self._closers: list[Callable[[], object]] = []

    def scoped(self, selection: Selection) -> list[Selection]:
        """A selection, split up so that it asks only for the namespaces we may see."""
        if not self.namespaces or selection.namespace:
            return [selection]
        if selection.resource == NAMESPACES:
            return [replace(selection, fields=f"metadata.name={name}") for name in self.namespaces]
        if selection.resource.namespaced:
            return [replace(selection, namespace=name) for name in self.namespaces]
        return [selection]

    def informer(
        self,
        selection: Selection,
        keep: Callable[[Obj], T | None],
        *,
        index: Callable[[T], Iterable[Hashable]] = lambda _: (),
        optional: bool = False,
    ) -> Informer[T]:
        informer = Informer(self.reflectors, self.scoped(selection), keep, index=index, optional=optional)
        self._informers.append(informer)
        return informer

    def watch(
        self,
        selection: Selection,
        keep: Callable[[Obj], T | None],
        wakes: Callable[[T], Iterable[H]],
        wake: Callable[[H], object],
        *,
        index: Callable[[T], Iterable[Hashable]] = lambda _: (),
        optional: bool = False,
    ) -> Informer[T]:
        """An informer. A change wakes the resources that its old and new form concern."""
        informer = self.informer(selection, keep, index=index, optional=optional)

        def changed(_key: Key, before: T | None, after: T | None) -> None:
            for key in {key for value in (before, after) if value is not None for key in wakes(value)}:
                wake(key)

        informer.on_change(changed)
        return informer

    def shared(self, name: Hashable, build: Callable[[], T]) -> T:
        """One for all the reconcilers that ask for that name."""
        if name not in self._shared:
            self._shared[name] = build()
        found: T = self._shared[name]
        return found

    def references(self, resource: Resource) -> References:
        """Shared between kinds: one watch serves all who refer to objects of this resource."""
        if resource not in self._references:
            versions = self.informer(Selection(resource, metadata_only=True), version_of, optional=True)
            self._references[resource] = References(self.client, versions)
        return self._references[resource]

    def loop(self, name: str, handle: Callable[[Key], Outcome], *, workers: int, longest_retry: float) -> Loop:
        def one_pass(key: Key) -> Outcome:
            try:
                return handle(key)
            finally:
                for references in self._references.values():
                    references.end_pass(Reader(loop.queue, key))

        loop = Loop(name, one_pass, self.term, workers=workers, longest_retry=longest_retry)
        self._loops.append(loop)
        return loop

    def on_stop(self, close: Callable[[], object]) -> None:
        """Call this once the workers and the tasks have ended."""
        self._closers.append(close)

    def start(self) -> None:
        with self.reflectors.together():
            for informer in self._informers:
                informer.start()
        for loop in self._loops:
            loop.start()

    def stop(self) -> bool:
        """Take no more work and let the passes under way finish. Returns whether they did."""
        self.term.stopping.set()
        for loop in self._loops:
            loop.queue.close()
        deadline = time.monotonic() + GRACE_SECONDS
        finished = [loop.join(deadline) for loop in self._loops]
        finished.append(self.tasks.drain(deadline - time.monotonic()))
        for close in self._closers:
            close()
        for informer in self._informers:
            informer.stop()
        self.term.end()
        return all(finished)
