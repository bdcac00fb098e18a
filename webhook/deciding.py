"""Deciding from the cache, and confirming with the API server where being behind would cost a rollout."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

from prometheus_client import Counter

from kube.objects import Obj, labels_of, timestamp, utcnow
from webhook import lookups
from webhook.cache import MAX_READS, AgentCache, Corrections, Question
from webhook.cluster import ClusterCache, LabelsQuestion
from webhook.injection.admission import Write
from webhook.injection.agents.base import Agent, AgentKind
from webhook.injection.decision import Decision
from webhook.injection.pods import decide_pod
from webhook.injection.select import agent_key, search_terms
from webhook.injection.step import nudge_of
from webhook.injection.target import template_of
from webhook.injection.versions import Versions
from webhook.lookups import NoAnswer

# For this long, the apply that brought an agent may still be under way.
AGENT_IS_NEW = timedelta(seconds=30)

_LOOKUPS = Counter(
    "kubegraft_admission_lookups_total", "Times the cache was to be checked against the API.", ["result"]
)
# Prometheus sees no increase in a series that begins at 1.
for _result in ("current", "behind", *NoAnswer):
    _LOOKUPS.labels(_result)


class _Search(NamedTuple):
    """For the agents of one kind in one cache that may concern a workload."""

    kind: AgentKind
    cache: AgentCache
    scope: str
    """The namespace of those agents, which is empty for cluster agents."""
    terms: list[Hashable]
    current_agent: str

    def agents(self, corrections: Corrections | None = None) -> list[Agent]:
        return [each for each in self.cache.lookup(self.terms, corrections) if type(each) is self.kind]


class Deciding:
    def __init__(
        self,
        caches: Sequence[AgentCache],
        cluster: ClusterCache | None,
        namespace: str,
        workload: Obj,
        stored: Obj | None,
        manager: str,
        *,
        enabled: bool,
    ) -> None:
        kinds = [cache.kind for cache in caches]
        versions = Versions.of(workload, stored, kinds)
        self._cluster, self._namespace = cluster, namespace
        nudge = nudge_of(manager, kinds)
        self._write = Write(
            versions=versions, kinds=kinds, is_creation=stored is None, enabled=enabled, nudge=nudge, now=utcnow()
        )
        self._searches = [_search(cache.kind, cache, namespace, versions) for cache in caches]
        if cluster:
            self._searches += [_search(kind, cluster.agents, "", versions) for kind in cluster.kinds]
        self._cached = self._agents({})
        self.decision = self._write.admit(self._cached)
        """From the cache. It stands if there are no `questions`."""
        self.questions: list[lookups.Question] = []

        is_unchanged = stored is not None and template_of(self.decision.workload) == template_of(stored)
        if enabled and not is_unchanged and not versions.submitted.target.has_opted_out:
            searches = (each for each in self._searches if nudge is None or each.kind is nudge[1])
            self.questions = list(dict.fromkeys(question for each in searches for question in self._questions(each)))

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
            found = search.agents(corrections)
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

    def _questions(self, search: _Search) -> Iterator[lookups.Question]:
        choice = self.decision.choices[search.kind]
        if not search.current_agent:
            # A first injection is answered from memory.
            if choice.agent:
                return
            # Few workloads have two runtimes, so one agent spares the rest.
            if self.decision.agent and not choice.skips and not self._may_get_a_second_agent():
                return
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
            if is_unknown or search.agents():
                yield LabelsQuestion(self._cluster, self._namespace)

    def _may_get_a_second_agent(self) -> bool:
        """Each kind has its own watch, so the agents of one apply reach the caches in any order."""
        if len(self._write.versions.submitted.target.containers) < 2:
            return False
        recently = timestamp(self._write.now - AGENT_IS_NEW)
        return any(agent.created > recently for agent in self._cached)


def from_memory(caches: Sequence[AgentCache], cluster: ClusterCache | None, namespace: str, pod: Obj) -> Decision:
    """A pod never waits for the API server."""
    terms = search_terms(namespace, "Pod", "", labels_of(pod), "")
    agents = [agent for cache in caches for agent in cache.lookup(terms)]
    if cluster and (labels := cluster.labels(namespace)) is not None:
        anywhere = cluster.agents.lookup(search_terms("", "Pod", "", labels_of(pod), ""))
        agents += [each for each in anywhere if each.reaches(labels)]
    return decide_pod(pod, agents, [cache.kind for cache in caches])


def _search(kind: AgentKind, cache: AgentCache, scope: str, versions: Versions) -> _Search:
    target, current_agent = versions.submitted.target, versions.stored.agent(kind)
    terms = search_terms(scope, target.kind, target.name, target.labels, current_agent)
    return _Search(kind, cache, scope, terms, current_agent)
