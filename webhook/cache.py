"""Where the webhook looks agents up: a watch cache, and the API server when the cache may be behind."""

import threading
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

from kube.client import Client, Selection
from kube.errors import NotFound
from kube.informer import Informer
from kube.objects import Key, Obj, version_of
from kube.resources import Resource
from webhook.injection.agents.base import Agent, AgentKind, kind_meant_by
from webhook.injection.select import everyone_in, index_terms

# No review waits for longer, so no request need either.
LONGEST_WAIT = 2.0
# The check of a namespace fetches this many agents' versions, however many it has.
CHECKED_VERSIONS = 10
# A watch that works trails the API server by milliseconds.
CATCH_UP_SECONDS = 0.2
# Beyond this many, one list is quicker than reading agents one by one.
MAX_READS = 3

Corrections = dict[Key, Agent | None]
"""The agents that the API server has otherwise than the cache. None stands for one that is gone."""


class AgentCache:
    """The agents of one resource. The `check_` methods wait for the API server, and raise KubeError or TimeoutError."""

    def __init__(
        self,
        kind: AgentKind,
        client: Client,
        namespaces: Sequence[str],
        resource: Resource | None = None,
        read: Callable[[Obj], Agent] | None = None,
        *,
        optional: bool = False,
    ) -> None:
        """With `optional`, a missing CRD counts as no agents. Whoever installs CRDs by hand may lack the newer ones."""
        self.kind, self._resource, self._read = kind, resource or kind.definition.resource, read or kind.of
        self._client = client.with_timeout(LONGEST_WAIT)
        self._namespaces = frozenset(namespaces)
        selections = [Selection(self._resource, namespace) for namespace in namespaces or [""]]
        self._cache = Informer(
            client,
            selections,
            self._read,
            index=lambda agent: index_terms(agent.key, agent.selector),
            optional=optional,
        )
        self._changed = threading.Condition()
        self._cache.on_change(self._announce)

    @classmethod
    def of_cluster(cls, kinds: Sequence[AgentKind], client: Client) -> "AgentCache":
        """For kinds that share one cluster-wide resource."""
        assert kinds[0].cluster_definition
        resource = kinds[0].cluster_definition.resource
        return cls(kinds[0], client, (), resource, lambda obj: kind_meant_by(obj, kinds).of(obj), optional=True)

    def start(self) -> None:
        self._cache.start()

    def stop(self) -> None:
        self._cache.stop()

    @property
    def synced(self) -> bool:
        return self._cache.synced.is_set()

    @property
    def is_served(self) -> bool:
        return not (self._cache.optional and isinstance(self._cache.error, NotFound))

    def covers(self, namespace: str) -> bool:
        """Whether an empty answer really means that there are no agents."""
        return self._cache.covers(namespace) and (not self._namespaces or namespace in self._namespaces)

    def lookup(self, terms: Sequence[Hashable], corrections: Corrections | None = None) -> list[Agent]:
        cached = self._cache.lookup(*terms)
        if not corrections:
            return cached
        agents = [*(agent for agent in cached if agent.key not in corrections), *filter(None, corrections.values())]
        return sorted(agents, key=lambda agent: agent.key)

    def check_agent(self, key: Key) -> Corrections:
        obj = self._client.find(self._resource, key)
        return self._corrections([obj]) if obj else {key: None}

    def check_namespace(self, namespace: str, deadline: float) -> Corrections:
        """One small request, unless it shows that the watch has fallen behind."""
        selection = Selection(self._resource, namespace, metadata_only=True)
        pages = self._client.pages(selection, first=CHECKED_VERSIONS)
        first = next(pages)
        if first["metadata"].get("continue") and self._catches_up(namespace, first):
            return {}
        versions = {Key.of(obj): version_of(obj) for obj in _items(chain([first], pages), deadline)}
        cached = self._cache.lookup(everyone_in(namespace))
        corrections: Corrections = {agent.key: None for agent in cached if agent.key not in versions}
        unseen = [key for key, version in versions.items() if self._cache.version(key) != version]
        if len(unseen) > MAX_READS:
            pages = self._client.pages(Selection(self._resource, namespace))
            return corrections | self._corrections(_items(pages, deadline))
        for key in unseen:
            corrections |= self.check_agent(key)
        return corrections

    def _catches_up(self, namespace: str, page: Obj) -> bool:
        """A page says how many agents follow it. A cache that agrees with it, or has a later change, is well."""
        remaining = page["metadata"].get("remainingItemCount")
        if remaining is None or self._cache.error:
            return False

        def is_level() -> bool:
            has_as_many = self._cache.count(everyone_in(namespace)) == len(page["items"]) + remaining
            agrees = has_as_many and all(map(self._has, page["items"]))
            return agrees or self._cache.has_reached(namespace, version_of(page))

        with self._changed:
            return self._changed.wait_for(is_level, CATCH_UP_SECONDS)

    def _corrections(self, objects: Iterable[Obj]) -> Corrections:
        return {Key.of(obj): self._read(obj) for obj in objects if not self._has(obj)}

    def _has(self, obj: Obj) -> bool:
        return self._cache.version(Key.of(obj)) == version_of(obj)

    def _announce(self, *_change: object) -> None:
        with self._changed:
            self._changed.notify_all()


class Question(NamedTuple):
    """Whether a cache is right about one agent or, without a name, about which agents a namespace has."""

    cache: AgentCache
    namespace: str
    name: str = ""

    def answer(self, deadline: float) -> Corrections:
        if self.name:
            return self.cache.check_agent(Key(self.namespace, self.name))
        return self.cache.check_namespace(self.namespace, deadline)


def _items(pages: Iterable[Obj], deadline: float) -> Iterator[Obj]:
    for page in pages:
        yield from page["items"]
        if page["metadata"].get("continue") and time.monotonic() > deadline:
            raise TimeoutError
