"""The state of a resource of any kind, in the same words for all."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from crds.catalog import DEFINITIONS
from kube.objects import Key, Obj, is_deleting
from kube.resources import Resource

_DEFINITIONS = {each.resource.kind: each for kind in DEFINITIONS.values() for each in kind}
RESOURCES = tuple(definition.resource for definition in _DEFINITIONS.values())


class ResourceState(NamedTuple):
    kind: str
    namespace: str
    name: str
    state: str
    reason: str
    message: str
    created: str
    healthy: bool | None
    """None while that is open."""

    @classmethod
    def of(cls, obj: Obj) -> "ResourceState":
        status = _DEFINITIONS[obj["kind"]].read_status(obj)
        state = status.state(obj["metadata"].get("generation"))
        if is_deleting(obj):
            state = state._replace(name="Deleting", healthy=None)
        created = obj["metadata"]["creationTimestamp"]
        return cls(obj["kind"], *Key.of(obj), state.name, state.reason, state.message, created, state.healthy)

    def as_data(self) -> Obj:
        return {field: value for field, value in self._asdict().items() if field != "healthy"}

    @property
    def colour(self) -> str:
        return {True: "green", False: "red", None: "yellow"}[self.healthy]

    def age(self, now: datetime) -> str:
        return _spelt(now - datetime.fromisoformat(self.created))


def _spelt(age: timedelta) -> str:
    seconds = max(0, int(age.total_seconds()))
    units = (("d", 86400), ("h", 3600), ("m", 60))
    return next((f"{seconds // size}{unit}" for unit, size in units if seconds >= 2 * size), f"{seconds}s")


def names_of(resource: Resource) -> Iterator[str]:
    """What kubectl would take for it, bar short names."""
    for name in (resource.kind.lower(), resource.plural):
        yield from (name, f"{name}.{resource.group}", f"{name}.{resource.version}.{resource.group}")
