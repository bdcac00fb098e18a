"""Which targets an agent wants, and how to find one from the other without a scan."""

from collections.abc import Hashable
from dataclasses import dataclass

from kube import selectors
from kube.objects import Key, Obj
from webhook.injection.labels import MARKER_LABEL

# Before the name of a cluster agent, wherever it stands beside those of a namespace. No object's name has a slash.
CLUSTER_PREFIX = "cluster/"
# By convention these tell one application from the next, so few selectors share a value.
_NARROW_LABELS = ("app", "name", "instance")


@dataclass(frozen=True, slots=True)
class Selector:
    kinds: tuple[str, ...]
    name: str = ""
    """Names one object, of the only kind in `kinds`."""
    labels: Obj | None = None
    """Without a name, a LabelSelector for the objects' own labels."""
    namespaces: Obj | None = None
    """For a cluster agent, a LabelSelector for the labels of namespaces."""

    @property
    def selects_pods(self) -> bool:
        return "Pod" in self.kinds

    def reaches(self, namespace_labels: dict[str, str]) -> bool:
        """Whether a cluster agent works in such a namespace. `matches` takes this for granted."""
        return self.namespaces is None or selectors.matches(self.namespaces, namespace_labels)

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

    def terms(self, namespace: str) -> list[Hashable]:
        """Index terms, one of which fits each target that it matches. They come from one of its requirements."""
        if self.named:
            return [(namespace, *self.named)]
        allowed = selectors.allowed_values(self.labels or {})
        if not allowed:
            return [namespace]
        key = min(allowed, key=lambda each: each.rpartition("/")[2] not in _NARROW_LABELS)
        return [_label_term(namespace, key, value) for value in allowed[key]]


def agent_name(key: Key) -> str:
    """What templates, pods and messages call the agent of that key."""
    return key.name if key.namespace else CLUSTER_PREFIX + key.name


def agent_key(namespace: str, name: str) -> Key:
    """Where to find the agent that an object of this namespace names."""
    return Key("", name.removeprefix(CLUSTER_PREFIX)) if name.startswith(CLUSTER_PREFIX) else Key(namespace, name)


def subject(namespace: str, workload: object, *, is_cluster: bool) -> str:
    """What an agent's status calls a workload, which is given as Kind/name."""
    return f"{namespace}/{workload}" if is_cluster else str(workload)


def index_terms(agent: Key, selector: Selector | None) -> list[Hashable]:
    """Terms to file an agent under."""
    return [agent, everyone_in(agent.namespace), *(selector.terms(agent.namespace) if selector else ())]


def search_terms(namespace: str, kind: str, name: str, labels: dict[str, str], current_agent: str) -> list[Hashable]:
    """Terms that find the agents that may want a target, and the one that it has. Cluster agents have no namespace."""
    return [(namespace, kind, name), *label_terms(namespace, labels), agent_key(namespace, current_agent)]


def label_terms(namespace: str, labels: dict[str, str]) -> list[Hashable]:
    """If a label selector matches these labels, one of its `terms` is among these."""
    return [namespace, *(_label_term(namespace, key, value) for key, value in labels.items())]


def everyone_in(namespace: str) -> Hashable:
    """The term that finds all the agents of a namespace."""
    return Key(namespace, "*")


def _label_term(namespace: str, key: str, value: str) -> str:
    return f"{namespace} {key}={value}"
