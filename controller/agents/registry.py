"""The agents of one kind in both scopes, and how to find those that bear on something."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Literal

from controller.agents.namespaces import Namespaces
from kube.informer import Informer
from kube.objects import Key
from webhook.injection.agents.base import Agent
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.kinds import LightrunKind
from webhook.injection.select import index_terms, search_terms


@dataclass(frozen=True, slots=True)
class Term:
    """An index term: the agents of which this is true."""

    fact: Literal[
        "names image", "failed with image", "worked with image", "selects pods", "selects by label", "restarts"
    ]
    value: str = ""


class Registry:
    def __init__(
        self,
        kind: LightrunKind,
        namespaces: Namespaces,
        own: Informer[LightrunAgent],
        cluster: Informer[LightrunAgent] | None,
    ) -> None:
        """`cluster` holds the cluster agents of every kind, and is None while those are off."""
        self._kind, self._namespaces, self._own, self._cluster = kind, namespaces, own, cluster
        self._caches = [own, cluster] if cluster else [own]

    @property
    def changes(self) -> int:
        return sum(cache.changes for cache in self._caches)

    def is_filled(self, agent: Agent) -> bool:
        """Whether the cache that holds it is."""
        return (self._cluster if self._cluster and agent.is_cluster else self._own).synced.is_set()

    def get(self, key: Key) -> LightrunAgent | None:
        cache = self._own if key.namespace else self._cluster
        agent = cache.get(key) if cache else None
        return agent if isinstance(agent, self._kind) else None

    def with_terms(self, *terms: Hashable) -> list[LightrunAgent]:
        return [each for cache in self._caches for each in cache.lookup(*terms) if isinstance(each, self._kind)]

    def has(self, term: Hashable) -> bool:
        """A cluster agent of another kind may count too."""
        return any(cache.count(term) for cache in self._caches)

    def for_pods_in(self, namespace: str) -> list[LightrunAgent]:
        """Those with a podSelector that may work in a namespace, or without one, anywhere."""
        scopes = [namespace, "*"] if namespace else [""]
        return self.with_terms(*(Term("selects pods", scope) for scope in scopes))

    def search(self, namespace: str, target: tuple[str, str], labels: dict[str, str], current: str = "") -> list[Agent]:
        """Those that may want a target, given by its kind and name, and the one that it has."""
        found: list[Agent] = [*self._own.lookup(*search_terms(namespace, *target, labels, current))]
        if self._cluster and self._cluster.count(self._kind):
            anywhere = self._cluster.lookup(*search_terms("", *target, labels, current))
            found += [
                each for each in anywhere if type(each) is self._kind and self._namespaces.reaches(each, namespace)
            ]
        return found

    def with_own(self, found: Iterable[Agent], own: Agent | None, namespace: str) -> list[Agent]:
        """`own` is an agent as its pass sees it, and takes the place of its cached version."""
        if own is None:
            return list(found)
        others = [each for each in found if each.key != own.key]
        return [own, *others] if self._namespaces.reaches(own, namespace) else others


def terms_of(agent: LightrunAgent) -> list[Hashable]:
    terms, selector = [type(agent), *index_terms(agent.key, agent.selector)], agent.selector
    if selector and not selector.named:
        terms += [Term("selects by label"), Term("selects by label", agent.key.namespace or "*")]
        terms += (
            [Term("selects pods"), Term("selects pods", agent.key.namespace or "*")] if selector.selects_pods else []
        )
    terms += [Term("names image", agent.image), Term("worked with image", agent.status.rollout.working_image)]
    terms += [Term("failed with image", agent.image)] if agent.hold else []
    terms += [Term("restarts")] if agent.status.rollout.restarts else []
    return terms
