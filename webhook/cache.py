"""Where the webhook looks agents up: a watch cache, and the API server when the cache may be behind."""

from collections.abc import Hashable, Sequence

from kube.client import Client, Selection
from kube.informer import Informer
from kube.objects import Key, version_of
from webhook.injection.agents.base import Agent, AgentKind
from webhook.injection.select import index_terms

# For each request, well inside the API server's patience with us. When it runs out, the cache has to do.
REQUEST_TIMEOUT = 1.5
# Beyond this many, one list is quicker than reading agents one by one.
MAX_READS = 3


class AgentCache:
    """The agents of one kind."""

    def __init__(self, kind: AgentKind, client: Client, namespaces: Sequence[str]) -> None:
        self.kind, self._resource = kind, kind.definition.resource
        self._client = client.with_timeout(REQUEST_TIMEOUT)
        self._namespaces = frozenset(namespaces)
        selections = [Selection(self._resource, namespace) for namespace in namespaces or [""]]
        self._cache = Informer(client, selections, kind.of, index=lambda agent: index_terms(agent.key, agent.selector))

    def start(self) -> None:
        self._cache.start()

    def stop(self) -> None:
        self._cache.stop()

    @property
    def synced(self) -> bool:
        return self._cache.synced.is_set()

    def covers(self, namespace: str) -> bool:
        """Whether an empty answer really means that there are no agents."""
        return self._cache.covers(namespace) and (not self._namespaces or namespace in self._namespaces)

    def lookup(self, terms: Sequence[Hashable]) -> list[Agent]:
        return self._cache.lookup(*terms)

    def lookup_confirming_one(self, terms: Sequence[Hashable], key: Key) -> list[Agent]:
        """The cached agents, with one of them as the API server has it now."""
        return _in_order([*self._read(key), *(agent for agent in self.lookup(terms) if agent.key != key)])

    def lookup_confirming_all(self, terms: Sequence[Hashable], namespace: str) -> list[Agent]:
        """The cached agents that still exist, and any that the cache has not caught up with."""
        pages = self._client.pages(Selection(self._resource, namespace, metadata_only=True))
        versions = {Key.of(obj): version_of(obj) for page in pages for obj in page["items"]}
        unseen = {key for key, version in versions.items() if self._cache.version(key) != version}
        if len(unseen) > MAX_READS:
            return _in_order([self.kind.of(obj) for obj in self._client.items(self._resource, namespace)])
        # The cache is read second: it may catch up at any moment, and an agent must be in one or the other.
        seen = [agent for agent in self.lookup(terms) if agent.key in versions and agent.key not in unseen]
        return _in_order([*seen, *(agent for key in unseen for agent in self._read(key))])

    def _read(self, key: Key) -> list[Agent]:
        obj = self._client.find(self._resource, key)
        return [self.kind.of(obj)] if obj else []


def _in_order(agents: list[Agent]) -> list[Agent]:
    return sorted(agents, key=lambda agent: agent.key)
