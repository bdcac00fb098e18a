"""The agents of every kind and both scopes, and how to find those that bear on something."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Literal

from controller.agents.namespaces import Namespaces
from kube.informer import Informer
from kube.objects import Key
from kube.resources import Resource
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.base import Agent, AgentKind
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.select import everyone_in, index_terms, search_terms


@dataclass(frozen=True, slots=True)
class Term:
    """An index term: the agents of which this is true."""

    fact: Literal[
        "names image", "failed with image", "worked with image", "selects pods", "selects by label", "restarts"
    ]
    value: str = ""


Watch = Callable[[Resource, AgentKind], Informer[Agent]]


class Registry:
    def __init__(
        self, kind: type[LightrunAgent], namespaces: Namespaces, watch: Watch, *, has_cluster_agents: bool
    ) -> None:
        """The webhook decides about every kind at once, so the same decision needs the agents of every kind."""
        self._kind, self._namespaces = kind, namespaces
        self._own = {each: watch(each.definition.resource, each) for each in AGENT_KINDS}
        self._cluster = {
            each: watch(each.cluster_definition.resource, each)
            for each in AGENT_KINDS
            if each.cluster_definition and has_cluster_agents
        }
        self.caches = [*self._own.values(), *self._cluster.values()]

    @property
    def changes(self) -> int:
        return sum(cache.changes for cache in self.caches)

    def is_filled(self, agent: Agent) -> bool:
        """Whether the cache that holds it is."""
        return (self._cluster if agent.is_cluster else self._own)[type(agent)].synced.is_set()

    def get(self, key: Key) -> LightrunAgent | None:
        cache = (self._own if key.namespace else self._cluster).get(self._kind)
        agent = cache.get(key) if cache else None
        assert agent is None or isinstance(agent, LightrunAgent)
        return agent

    def with_terms(self, *terms: Hashable) -> list[LightrunAgent]:
        return [each for cache in self._of_kind() for each in cache.lookup(*terms) if isinstance(each, self._kind)]

    def has(self, term: Hashable) -> bool:
        return any(cache.count(term) for cache in self._of_kind())

    def cluster_agents(self) -> list[LightrunAgent]:
        return self.with_terms(everyone_in(""))

    def for_pods_in(self, namespace: str) -> list[LightrunAgent]:
        """Those with a podSelector that may work in a namespace, or without one, anywhere."""
        scopes = [namespace, "*"] if namespace else [""]
        return self.with_terms(*(Term("selects pods", scope) for scope in scopes))

    def search(
        self, kind: AgentKind, namespace: str, target: tuple[str, str], labels: dict[str, str], current: str = ""
    ) -> list[Agent]:
        """Those of a kind that may want a target, given by its kind and name, and the one that it has."""
        found = self._own[kind].lookup(*search_terms(namespace, *target, labels, current))
        if (cluster := self._cluster.get(kind)) and cluster.count(everyone_in("")):
            anywhere = cluster.lookup(*search_terms("", *target, labels, current))
            found += [each for each in anywhere if self._namespaces.reaches(each, namespace)]
        return found

    def with_own(self, found: Iterable[Agent], own: Agent | None, namespace: str) -> list[Agent]:
        """`own` is an agent as its pass sees it, and takes the place of its cached version."""
        if own is None:
            return list(found)
        others = [each for each in found if (type(each), each.key) != (type(own), own.key)]
        return [own, *others] if self._namespaces.reaches(own, namespace) else others

    def _of_kind(self) -> list[Informer[Agent]]:
        return [caches[self._kind] for caches in (self._own, self._cluster) if self._kind in caches]


def terms_of(agent: Agent) -> list[Hashable]:
    terms, selector = index_terms(agent.key, agent.selector), agent.selector
    if selector and not selector.named:
        terms += [Term("selects by label"), Term("selects by label", agent.key.namespace or "*")]
        terms += (
            [Term("selects pods"), Term("selects pods", agent.key.namespace or "*")] if selector.selects_pods else []
        )
    if isinstance(agent, LightrunAgent):
        terms += [Term("names image", agent.image), Term("worked with image", agent.status.rollout.working_image)]
        terms += [Term("failed with image", agent.image)] if agent.hold else []
        terms += [Term("restarts")] if agent.status.rollout.restarts else []
    return terms
