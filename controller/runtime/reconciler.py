"""The life of a custom resource: finalizer, validation, status and Events around a kind's own rules."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, Generic, TypeVar

from pydantic import ValidationError

from controller.runtime.loop import attempt
from controller.runtime.metrics import CacheGauge
from controller.runtime.references import Reader
from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from crds.definition import Definition, Spec, StatusType
from crds.model import describe
from crds.outcome import Outcome, Ready, Retrying, Stalled
from kube.client import Selection
from kube.errors import NotFound
from kube.informer import Informer, without_managed_fields
from kube.objects import Key, Obj, is_deleting

T = TypeVar("T")

GONE = Ready("Gone")

# Prometheus takes the label `namespace` for that of the pod which it scrapes.
_NOT_READY = CacheGauge(
    "kubegraft_resource_not_ready",
    "1 for each resource that has failed or is still under way.",
    ["kind", "resource_namespace", "name", "reason"],
)


class Reconciler(ABC, Generic[Spec, StatusType]):
    definition: Definition[Spec, StatusType]
    finalizer: ClassVar[str] = ""
    workers: ClassVar[int] = 2
    longest_retry: ClassVar[float] = 120

    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.client = runtime, runtime.client
        resource = self.definition.resource
        self.loop = runtime.loop(resource.kind, self._pass, workers=self.workers, longest_retry=self.longest_retry)
        self.resources: Informer[Obj] = runtime.informer(
            Selection(resource), without_managed_fields, index=self.index, optional=True
        )
        self.resources.on_change(self._resource_changed)
        self._caches: list[Informer[Any]] = [self.resources]
        self.loop.needs.append(self.resources.synced)
        _NOT_READY.read_from(self._not_ready, runtime)

    @classmethod
    def is_on(cls, runtime: Runtime, *settings: Any) -> bool:
        """Whether to run it with these settings, while its kind is on."""
        return True

    @abstractmethod
    def reconcile(self, request: Request[Spec, StatusType]) -> Outcome:
        """Bring the cluster into line with a live resource whose spec is valid."""

    def invalid(self, request: Request[Spec, StatusType], problem: str) -> Outcome:
        """Called instead of `reconcile` for a spec that breaks a rule of its model."""
        return Stalled("InvalidSpec", problem)

    def finalize(self, request: Request[Spec, StatusType]) -> Outcome:
        """Undo what needs undoing. The finalizer is released once this is Ready."""
        return GONE

    def forget(self, key: Key) -> Outcome:
        """Called for a key that has no resource, or one that is only waiting for other finalizers."""
        return GONE

    def publish(self, request: Request[Spec, StatusType], outcome: Outcome) -> None:
        """Write the status, and an Event if it is news. The status model says what an outcome does to it."""
        request.report(outcome)
        request.save_status()
        if outcome.code not in request.announced and request.status.is_news(outcome, request.old_status):
            request.event(outcome.code, outcome.message, warning=outcome.status == "False")

    def index(self, obj: Obj) -> Iterable[Hashable]:
        """Terms by which `resources.lookup` finds this resource."""
        return ()

    def keys_in(self, namespace: str) -> list[Key]:
        """Of its resources there. It looks at them all, so it is for kinds of which a cluster has few."""
        return [key for key in self.resources.keys() if key.namespace == namespace]  # noqa: SIM118

    def watch(
        self,
        selection: Selection,
        keep: Callable[[Obj], T | None],
        wakes: Callable[[T], Iterable[Key]] = lambda _: (),
        *,
        index: Callable[[T], Iterable[Hashable]] = lambda _: (),
        optional: bool = False,
    ) -> Informer[T]:
        """Cache objects of another kind. `wakes` gives the resources that one concerns."""
        informer = self.runtime.watch(selection, keep, wakes, self.loop.queue.add, index=index, optional=optional)
        self.depend_on(informer)
        return informer

    def depend_on(self, *caches: Informer[Any]) -> None:
        """No pass runs until these have been filled."""
        self._caches += caches
        self.loop.needs += [cache.synced for cache in caches]

    def reader(self, request: Request[Spec, StatusType]) -> Reader:
        """This resource, as `References` knows it."""
        return Reader(self.loop.queue, request.key)

    def waker(self, key: Key) -> Callable[[], None]:
        """A function that brings a resource back, for a task or a watch to call."""
        return partial(self.loop.queue.add, key)

    def _not_ready(self) -> Iterator[tuple[Sequence[str], float]]:
        for obj in self.resources.values():
            state = self.definition.read_status(obj).state(obj["metadata"].get("generation"))
            if not state.healthy:
                yield (self.definition.resource.kind, *Key.of(obj), state.reason), 1

    def _resource_changed(self, key: Key, before: Obj | None, after: Obj | None) -> None:
        # Our own writes arrive while the key is with a worker. Acting on them would defeat backoff.
        if before and after and self.loop.queue.is_taken(key) and self._may_be_our_write(before, after):
            return
        self.loop.queue.add(key)

    def _may_be_our_write(self, before: Obj, after: Obj) -> bool:
        finalizer_removed = self._has_finalizer(before) and not self._has_finalizer(after)
        status_removed = bool(before.get("status")) and not after.get("status")
        return self._users_fields(before) == self._users_fields(after) and not finalizer_removed and not status_removed

    def _users_fields(self, obj: Obj) -> tuple[object, ...]:
        metadata = obj["metadata"]
        fields = (metadata.get(field) for field in ("uid", "labels", "annotations", "deletionTimestamp"))
        # Without a status subresource, our own writes move the generation.
        generation = metadata.get("generation") if "status" in self.definition.subresources else None
        return *fields, generation, obj.get(self.definition.spec_field)

    def _pass(self, key: Key) -> Outcome:
        if not all(cache.covers(key.namespace) for cache in self._caches):
            return Retrying("ApiError", f"namespace {key.namespace} cannot be read; see the watch failures above")
        if any(key in cache.set_aside for cache in self._caches if cache.resource == self.definition.resource):
            return Retrying("InternalError", "the resource cannot be read; see the controller's log")
        obj = self.resources.get(key)
        if obj is None or (is_deleting(obj) and not self._has_finalizer(obj)):
            return self.forget(key)
        request = Request(obj, self.definition, self.client, self.resources.absorb)
        outcome = attempt(lambda: self._finalize(request) if is_deleting(obj) else self._reconcile(request))
        if is_deleting(obj) and isinstance(outcome, Ready):
            return outcome
        if isinstance(outcome, Retrying) and self.loop.failures(key) < outcome.quiet_failures:
            return outcome
        try:
            self.publish(request, outcome)
        except NotFound:
            return GONE
        return outcome

    def _reconcile(self, request: Request[Spec, StatusType]) -> Outcome:
        try:
            problems = list(self.definition.problems(request.key.name, request.spec))
        except ValidationError as error:
            return self.invalid(request, describe(error, self.definition.spec_field))
        if problems:
            return self.invalid(request, "; ".join(map(str, problems)))
        if self.finalizer:
            request.set_finalizer(self.finalizer, present=True)
        return self.reconcile(request)

    def _finalize(self, request: Request[Spec, StatusType]) -> Outcome:
        outcome = self.finalize(request)
        if isinstance(outcome, Ready):
            request.set_finalizer(self.finalizer, present=False)
        return outcome

    def _has_finalizer(self, obj: Obj) -> bool:
        return self.finalizer in (obj["metadata"].get("finalizers") or ())
