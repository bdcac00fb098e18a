"""What the webhook needs to decide from cluster agents: those agents, and the labels of namespaces."""

from collections.abc import Sequence
from typing import NamedTuple

from kube.client import Client, Selection
from kube.informer import Informer
from kube.objects import Key, labels_of
from kube.resources import NAMESPACES
from webhook.cache import LONGEST_WAIT, AgentCache
from webhook.injection.agents.base import AgentKind

Labels = dict[str, str]


class ClusterCache:
    def __init__(self, kinds: Sequence[AgentKind], client: Client) -> None:
        self.kinds = [kind for kind in kinds if kind.cluster_definition]
        self.agents = AgentCache.of_cluster(self.kinds, client)
        self._client = client.with_timeout(LONGEST_WAIT)
        self._namespaces: Informer[Labels] = Informer(client, [Selection(NAMESPACES, metadata_only=True)], labels_of)

    def start(self) -> None:
        self._namespaces.start()
        self.agents.start()

    @property
    def synced(self) -> bool:
        return self._namespaces.synced.is_set() and self.agents.synced

    def labels(self, namespace: str) -> Labels | None:
        """None for one that the watch has not brought yet."""
        return self._namespaces.get(Key("", namespace))

    def check_labels(self, namespace: str) -> Labels:
        return labels_of(self._client.get(NAMESPACES, Key("", namespace)))


class LabelsQuestion(NamedTuple):
    """Which labels a namespace has by now. It may be only milliseconds older than its first workload."""

    cache: ClusterCache
    namespace: str

    def answer(self, deadline: float) -> Labels:
        return self.cache.check_labels(self.namespace)
