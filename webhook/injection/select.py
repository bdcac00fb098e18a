"""Which targets an agent wants, and how to find one from the other without a scan."""

from collections.abc import Hashable
from dataclasses import dataclass

from kube import selectors
from kube.objects import Key, Obj
from webhook.injection.labels import MARKER_LABEL


@dataclass(frozen=True, slots=True)
class Selector:
    kinds: tuple[str, ...]
    name: str = ""
    """Names one object, of the only kind in `kinds`."""
    labels: Obj | None = None
    """Without a name, a LabelSelector for the objects' own labels."""

    @property
    def named(self) -> tuple[str, str] | None:
        return (self.kinds[0], self.name) if self.name else None

    def matches(self, kind: str, name: str, labels: dict[str, str]) -> bool:
        if kind not in self.kinds:
            return False
        if self.labels is None:
            return name == self.name
        # Our own label must not count, or injecting a workload could deselect it.
        return selectors.matches(self.labels, {key: value for key, value in labels.items() if key != MARKER_LABEL})


def index_terms(agent: Key, selector: Selector | None) -> list[Hashable]:
    """Terms to file an agent under."""
    named = selector.named if selector else None
    return [agent, (agent.namespace, *named) if named else agent.namespace]


def search_terms(namespace: str, kind: str, name: str, current_agent: str) -> list[Hashable]:
    """Terms that find the agents that name a target, those that select by label, and the one that it has."""
    return [(namespace, kind, name), namespace, Key(namespace, current_agent)]
