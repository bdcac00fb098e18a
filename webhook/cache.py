"""Where the webhook looks agents up: a watch cache, and the API server when the cache may be behind."""

from collections.abc import Hashable, Sequence

from crds.lightrun import AGENT
from kube.client import Client, Selection
from kube.informer import Informer
from kube.objects import Key
from webhook.injection.agent import Agent
from webhook.injection.targeting import index_terms

# Well inside the API server's patience with us. When it runs out, the cache has to do.
LOOKUP_TIMEOUT = 1.5
# Beyond this many, one list is quicker than reading agents one by one.
MAX_READS = 3


class AgentCache:
    def __init__(self, client: Client, namespaces: Sequence[str]) -> None:
        self._client = client.with_timeout(LOOKUP_TIMEOUT)
        self._namespaces = frozenset(namespaces)
        selections = [Selection(AGENT.resource, namespace) for namespace in namespaces or [""]]
        self._cache = Informer(client, selections, Agent.of, index=lambda agent: index_terms(agent.key, agent.target))

    def start(self) -> None:
        self._cache.start()

    def knows(self, namespace: str) -> bool:
        """Whether an empty answer really means that there are no agents."""
        return self._cache.covers(namespace) and (not self._namespaces or namespace in self._namespaces)

    @property
    def synced(self) -> bool:
        return self._cache.synced.is_set()

    def cached(self, terms: Sequence[Hashable]) -> list[Agent]:
        return self._cache.lookup(*terms)

    def with_one_confirmed(self, terms: Sequence[Hashable], key: Key) -> list[Agent]:
        """The cached agents, with one of them as the API server has it now."""
        return _in_order([*self._read(key), *(agent for agent in self.cached(terms) if agent.key != key)])

    def confirmed(self, terms: Sequence[Hashable], namespace: str) -> list[Agent]:
        """The cached agents that still exist, and any that the cache has not caught up with."""
        pages = self._client.pages(Selection(AGENT.resource, namespace, metadata_only=True))
        versions = {Key.of(obj): obj["metadata"]["resourceVersion"] for page in pages for obj in page["items"]}
        unseen = {key for key, version in versions.items() if self._cache.version(key) != version}
        if len(unseen) > MAX_READS:
            return _in_order([Agent.of(obj) for obj in self._client.items(AGENT.resource, namespace)])
        # The cache is read second: it may catch up at any moment, and an agent must be in one or the other.
        seen = [agent for agent in self.cached(terms) if agent.key in versions and agent.key not in unseen]
        return _in_order([*seen, *(agent for key in unseen for agent in self._read(key))])

    def _read(self, key: Key) -> list[Agent]:
        obj = self._client.find(AGENT.resource, key)
        return [Agent.of(obj)] if obj else []


def _in_order(agents: list[Agent]) -> list[Agent]:
    return sorted(agents, key=lambda agent: agent.key)
