"""Which workloads an agent means, and how to find one from the other without a scan."""

from collections.abc import Hashable

from crds.lightrun import WorkloadSelection
from kube import selectors
from kube.objects import Key, Obj
from webhook.injection.names import MARKER_LABEL


def target_of(agent: Obj) -> WorkloadSelection | None:
    """Readable even where the rest of the spec is invalid."""
    return WorkloadSelection.if_valid(agent.get("spec"))


def selects(target: WorkloadSelection | None, kind: str, name: str, labels: dict[str, str]) -> bool:
    if target is None:
        return False
    if target.workload_selector is None:
        return target.named == (kind, name)
    # Our own label must not count, or injecting a workload could deselect it.
    own = {key: value for key, value in labels.items() if key != MARKER_LABEL}
    return target.workload_type in (None, kind) and selectors.matches(target.workload_selector.as_given(), own)


def index_terms(agent: Key, target: WorkloadSelection | None) -> list[Hashable]:
    """Terms to file an agent under."""
    named = target.named if target else None
    return [agent, (agent.namespace, *named) if named else agent.namespace]


def search_terms(namespace: str, kind: str, name: str, incumbent: str) -> list[Hashable]:
    """Terms that find the agents that name a workload, those that select by label, and the one it carries."""
    return [(namespace, kind, name), namespace, Key(namespace, incumbent)]
