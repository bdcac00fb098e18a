"""The state of a resource of any kind, in the same words for all."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from crds.catalog import DEFINITIONS
from kube.objects import Key, Obj, condition_of, dig, is_deleting
from kube.resources import Resource

RESOURCES = tuple(definition.resource for kind in DEFINITIONS.values() for definition in kind)

_BY_READY = {"True": "Ready", "False": "NotReady"}
_UNSEEN = "Pending", "NotObserved", "the controller has not reported on this version; if that lasts, run doctor"


class State(NamedTuple):
    kind: str
    namespace: str
    name: str
    state: str
    reason: str
    message: str
    created: str

    @classmethod
    def of(cls, obj: Obj) -> "State":
        sync = dig(obj, "status", "sync")
        state, reason, message = _of_sync(sync) if isinstance(sync, dict) else _of_ready(obj)
        created = obj["metadata"]["creationTimestamp"]
        return cls(obj["kind"], *Key.of(obj), "Deleting" if is_deleting(obj) else state, reason, message, created)

    @property
    def colour(self) -> str:
        return {"Ready": "green", "Applied": "green", "NotReady": "red", "Failed": "red"}.get(self.state, "yellow")

    def age(self, now: datetime) -> str:
        return _spelt(now - datetime.fromisoformat(self.created))


def _of_ready(obj: Obj) -> tuple[str, str, str]:
    ready, generation = condition_of(obj, "Ready"), obj["metadata"].get("generation")
    if ready is None or ready.get("observedGeneration", generation) != generation:
        return _UNSEEN
    return _BY_READY.get(ready.get("status", ""), "Progressing"), ready.get("reason", ""), ready.get("message", "")


def _of_sync(sync: Obj) -> tuple[str, str, str]:
    """An Installer has no Ready condition, and lists only those that are problems."""
    problem, health = (sync.get("conditions") or [{}])[0], sync.get("health") or {}
    message = problem.get("message") or health.get("message") or sync.get("status_message", "")
    return sync.get("status") or "Pending", problem.get("type") or health.get("status", ""), message


def _spelt(age: timedelta) -> str:
    seconds = max(0, int(age.total_seconds()))
    units = (("d", 86400), ("h", 3600), ("m", 60))
    return next((f"{seconds // size}{unit}" for unit, size in units if seconds >= 2 * size), f"{seconds}s")


def names_of(resource: Resource) -> Iterator[str]:
    """What kubectl would take for it, bar short names."""
    for name in (resource.kind.lower(), resource.plural):
        yield from (name, f"{name}.{resource.group}", f"{name}.{resource.version}.{resource.group}")
