"""What the webhook needs for SkyWalking's agent: the SwAgents, and the names of the OAPServers."""

from collections.abc import Sequence
from typing import NamedTuple

from crds.skywalking.agent import SW_AGENT
from crds.skywalking.server import OAP_SERVER
from kube.client import Client, Selection
from kube.informer import Informer
from kube.objects import live_key
from webhook.cache import LONGEST_WAIT
from webhook.injection.agents.skywalking.agent import SkyWalkingAgent
from webhook.injection.agents.skywalking.pods import AgentsAndServers


class SkyWalkingCache:
    def __init__(self, client: Client, namespaces: Sequence[str]) -> None:
        self._client = client.with_timeout(LONGEST_WAIT)
        self._namespaces, scopes = frozenset(namespaces), namespaces or [""]
        self._agents = Informer(
            client,
            [Selection(SW_AGENT.resource, each) for each in scopes],
            SkyWalkingAgent.of,
            index=lambda agent: [agent.key.namespace],
            optional=True,
        )
        self._servers = Informer(
            client,
            [Selection(OAP_SERVER.resource, each, metadata_only=True) for each in scopes],
            live_key,
            index=lambda server: [server.namespace],
            optional=True,
        )

    def start(self) -> None:
        self._agents.start()
        self._servers.start()

    @property
    def synced(self) -> bool:
        return self._agents.synced.is_set() and self._servers.synced.is_set()

    def covers(self, namespace: str) -> bool:
        is_ours = not self._namespaces or namespace in self._namespaces
        return is_ours and self._agents.covers(namespace) and self._servers.covers(namespace)

    def cached(self, namespace: str) -> AgentsAndServers:
        return AgentsAndServers(namespace, self._agents.lookup(namespace), self._servers.lookup(namespace))

    def fresh(self, namespace: str) -> AgentsAndServers:
        """Raises KubeError."""
        agents, servers = (self._client.items_if_served(each.resource, namespace) for each in (SW_AGENT, OAP_SERVER))
        return AgentsAndServers.of(namespace, agents, servers)


class ResourcesQuestion(NamedTuple):
    """What a namespace has by now. One apply brings its resources only milliseconds before their first pod."""

    cache: SkyWalkingCache
    namespace: str

    def answer(self, deadline: float) -> AgentsAndServers:
        return self.cache.fresh(self.namespace)
