"""The controllers that have failed to create a pod, as their Events tell. No pod exists that could."""

from operator import attrgetter
from typing import NamedTuple

from controller.agents.workloads import WorkloadKey
from kube.client import Selection
from kube.informer import Informer
from kube.objects import Key, Obj, dig
from kube.resources import DAEMON_SETS, EVENTS, JOBS, REPLICA_SETS, STATEFUL_SETS

FAILED_CREATE = Selection(EVENTS, fields="reason=FailedCreate")
POD_CONTROLLERS = {each.kind: each for each in (REPLICA_SETS, STATEFUL_SETS, DAEMON_SETS, JOBS)}
# Each costs a read and two dry runs.
MAX_TRIED = 5


class FailedCreate(NamedTuple):
    controller: WorkloadKey
    time: str

    @classmethod
    def of(cls, event: Obj) -> "FailedCreate | None":
        kind, name = (dig(event, "involvedObject", field) for field in ("kind", "name"))
        if kind not in POD_CONTROLLERS or not name:
            return None
        time = event.get("lastTimestamp") or event["metadata"]["creationTimestamp"]
        return cls(WorkloadKey(kind, Key(Key.of(event).namespace, name)), time)

    def index_terms(self) -> list[str]:
        return [self.controller.key.namespace]


def latest(cache: Informer[FailedCreate], namespace: str) -> list[FailedCreate]:
    """One for each controller. A refusal names the pod, so each makes an Event of its own."""
    by_controller = {each.controller: each for each in sorted(cache.lookup(namespace), key=attrgetter("time"))}
    return sorted(by_controller.values(), key=attrgetter("time"), reverse=True)[:MAX_TRIED]
