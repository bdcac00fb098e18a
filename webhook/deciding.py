"""Deciding from the cache, and confirming with the API server where being behind would cost a rollout."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from prometheus_client import Counter

from kube.objects import Obj, labels_of, utcnow
from webhook import lookups
from webhook.cache import MAX_READS, AgentCache, Corrections, Question
from webhook.cluster import ClusterCache, LabelsQuestion
from webhook.injection.admission import Write
from webhook.injection.agents.base import Agent
from webhook.injection.choose import Choice
from webhook.injection.decision import Decision
from webhook.injection.pods import decide_pod
from webhook.injection.select import agent_key, search_terms
from webhook.injection.step import Nudge
from webhook.injection.target import template_of
from webhook.injection.versions import Versions
from webhook.lookups import NoAnswer

_LOOKUPS = Counter(
    "kubegraft_admission_lookups_total", "Times the cache was to be checked against the API.", ["result"]
)
# Prometheus sees no increase in a series that begins at 1.
for _result in ("current", "behind", *NoAnswer):
    _LOOKUPS.labels(_result)


class _Search(NamedTuple):
    """For the agents in one cache that may concern a workload."""

    cache: AgentCache
    scope: str
    """The namespace of those agents, which is empty for cluster agents."""
    terms: list[Hashable]
    current_agent: str


class Deciding:
    def __init__(
        self,
        caches: Sequence[AgentCache],
        cluster: ClusterCache | None,
        namespace: str,
        workload: Obj,
        stored: Obj | None,
        nudge: Nudge | None,
        *,
        enabled: bool,
    ) -> None:
        kinds = [cache.kind for cache in caches]
        versions = Versions.of(workload, stored, kinds)
        self._cluster, self._namespace = cluster, namespace
        self._write = Write(
            versions=versions, kinds=kinds, is_creation=stored is None, enabled=enabled, nudge=nudge, now=utcnow()
        )
        self._searches = [_search(cache, scope, versions) for cache, scope in _scoped(caches, cluster, namespace)]
        self._cached = self._agents({})
        self.decision = self._write.admit(self._cached)
        """From the cache. It stands if there are no `questions`."""
        self.questions: list[lookups.Question] = []

        is_unchanged = stored is not None and template_of(self.decision.workload) == template_of(stored)
        if enabled and not is_unchanged and not versions.submitted.target.has_opted_out:
            for search in self._searches:
                self.questions += self._questions(search, self.decision.choices[search.cache.kind])

    def conclude(self, answers: Sequence[Any]) -> Decision:
        """The cache is read again, since it may have caught up meanwhile."""
        pairs = zip(self.questions, answers, strict=True)
        agents = self._agents({question: answer for question, answer in pairs if not isinstance(answer, NoAnswer)})
        is_current = agents == self._cached
        unanswered = next((answer for answer in answers if isinstance(answer, NoAnswer)), None)
        _LOOKUPS.labels(unanswered or ("current" if is_current else "behind")).inc()
        return self.decision if is_current else self._write.admit(agents)

    def _agents(self, answers: Mapping[lookups.Question, Any]) -> list[Agent]:
        agents: list[Agent] = []
        for search in self._searches:
            corrections: Corrections = {}
            for question, answer in answers.items():
                if isinstance(question, Question) and question.cache is search.cache:
                    corrections |= answer
            found = search.cache.lookup(search.terms, corrections)
            if found and self._cluster and not search.scope:
                labels = answers.get(
                    LabelsQuestion(self._cluster, self._namespace), self._cluster.labels(self._namespace)
                )
                # Labels that are not known are no reason to take an agent away.
                found = [
                    each
                    for each in found
                    if (each.name == search.current_agent if labels is None else each.reaches(labels))
                ]
            agents += found
        return agents

    def _questions(self, search: _Search, choice: Choice) -> Iterator[lookups.Question]:
        if choice.agent and not search.current_agent:
            return  # a first injection is answered from memory
        keys = (
            agent_key(self._namespace, name) for name in [search.current_agent, choice.agent, *choice.skips] if name
        )
        involved = [key for key in dict.fromkeys(keys) if key.namespace == search.scope]
        if choice.agent and choice.agent == search.current_agent:
            if involved[:1] == [agent_key(self._namespace, choice.agent)]:
                yield Question(search.cache, *involved[0])
            return
        if not search.cache.is_served:
            return
        # An agent applied just before its workload may not have come down the watch yet.
        yield Question(search.cache, search.scope)
        # The check of a large namespace sees no edits, so the agents that bear on this workload are read too.
        yield from (Question(search.cache, *key) for key in involved[:MAX_READS])
        if self._cluster and not search.scope:
            is_unknown = self._cluster.labels(self._namespace) is None
            if is_unknown or search.cache.lookup(search.terms):
                yield LabelsQuestion(self._cluster, self._namespace)


def from_memory(caches: Sequence[AgentCache], cluster: ClusterCache | None, namespace: str, pod: Obj) -> Decision:
    """A pod never waits for the API server."""
    agents: list[Agent] = []
    for cache, scope in _scoped(caches, cluster, namespace):
        found = cache.lookup(search_terms(scope, "Pod", "", labels_of(pod), ""))
        if cluster and not scope:
            labels = cluster.labels(namespace)
            found = [each for each in found if labels is not None and each.reaches(labels)]
        agents += found
    return decide_pod(pod, agents, [cache.kind for cache in caches])


def _scoped(caches: Sequence[AgentCache], cluster: ClusterCache | None, namespace: str) -> list[tuple[AgentCache, str]]:
    return [*((cache, namespace) for cache in caches), *((cache, "") for cache in (cluster.agents if cluster else ()))]


def _search(cache: AgentCache, scope: str, versions: Versions) -> _Search:
    target, current_agent = versions.submitted.target, versions.stored.agent(cache.kind)
    terms = search_terms(scope, target.kind, target.name, target.labels, current_agent)
    return _Search(cache, scope, terms, current_agent)
