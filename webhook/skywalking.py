"""What the webhook needs for SkyWalking's agent: the SwAgents, and the names of the OAPServers."""

from collections.abc import Sequence

from crds.skywalking.agent import SW_AGENT
from crds.skywalking.server import OAP_SERVER
from kube.client import Client, Selection
from kube.informer import Informer
from kube.objects import Key, Obj, is_deleting
from webhook.injection.agents.skywalking import pods
from webhook.injection.agents.skywalking.agent import SkyWalkingAgent
from webhook.injection.decision import Decision


class SkyWalkingCache:
    def __init__(self, client: Client, namespaces: Sequence[str]) -> None:
        self._namespaces, scopes = frozenset(namespaces), namespaces or [""]
        self._agents = Informer(
            client,
            [Selection(SW_AGENT.resource, each) for each in scopes],
            SkyWalkingAgent.of,
            index=lambda agent: [agent.key.namespace],
            optional=True,
        )
        self._servers: Informer[Key] = Informer(
            client,
            [Selection(OAP_SERVER.resource, each, metadata_only=True) for each in scopes],
            lambda obj: None if is_deleting(obj) else Key.of(obj),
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

    def decide(self, namespace: str, pod: Obj) -> Decision:
        """A pod never waits for the API server."""
        return pods.decide(pod, namespace, self._agents.lookup(namespace), self._servers.lookup(namespace))
