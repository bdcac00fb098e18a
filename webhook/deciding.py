"""Deciding from the cache, and confirming with the API server where being behind would cost a rollout."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from prometheus_client import Counter

from kube.objects import Obj, utcnow
from webhook.cache import MAX_READS, AgentCache, Corrections, Question
from webhook.injection.admission import Write
from webhook.injection.agents.base import Agent
from webhook.injection.choose import Choice
from webhook.injection.decision import Decision
from webhook.injection.select import search_terms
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
    """For the agents of one kind that may concern a workload."""

    cache: AgentCache
    terms: list[Hashable]
    current_agent: str


class Deciding:
    def __init__(
        self,
        caches: Sequence[AgentCache],
        namespace: str,
        workload: Obj,
        stored: Obj | None,
        nudge: Nudge | None,
        *,
        enabled: bool,
    ) -> None:
        kinds = [cache.kind for cache in caches]
        versions = Versions.of(workload, stored, kinds)
        self._write = Write(
            versions=versions, kinds=kinds, is_creation=stored is None, enabled=enabled, nudge=nudge, now=utcnow()
        )
        self._searches = [_search(cache, namespace, versions) for cache in caches]
        self._cached = [agent for search in self._searches for agent in search.cache.lookup(search.terms)]
        self.decision = self._write.admit(self._cached)
        """From the cache. It stands if there are no `questions`."""
        self.questions: list[Question] = []

        is_unchanged = stored is not None and template_of(self.decision.workload) == template_of(stored)
        if enabled and not is_unchanged and not versions.submitted.target.has_opted_out:
            for search in self._searches:
                self.questions += _questions(search, namespace, self.decision.choices[search.cache.kind])

    def conclude(self, answers: Sequence[Corrections | NoAnswer]) -> Decision:
        """The cache is read again, since it may have caught up meanwhile."""
        agents: list[Agent] = []
        for search in self._searches:
            corrections: Corrections = {}
            for question, answer in zip(self.questions, answers, strict=True):
                if question.cache is search.cache and not isinstance(answer, NoAnswer):
                    corrections |= answer
            agents += search.cache.lookup(search.terms, corrections)
        is_current = agents == self._cached
        unanswered = next((answer for answer in answers if isinstance(answer, NoAnswer)), None)
        _LOOKUPS.labels(unanswered or ("current" if is_current else "behind")).inc()
        return self.decision if is_current else self._write.admit(agents)


def _search(cache: AgentCache, namespace: str, versions: Versions) -> _Search:
    target, current_agent = versions.submitted.target, versions.stored.agent(cache.kind)
    return _Search(
        cache, search_terms(namespace, target.kind, target.name, target.labels, current_agent), current_agent
    )


def _questions(search: _Search, namespace: str, choice: Choice) -> list[Question]:
    if choice.agent and not search.current_agent:
        return []  # a first injection is answered from memory
    if choice.agent and choice.agent == search.current_agent:
        return [Question(search.cache, namespace, choice.agent)]
    # An agent applied just before its workload may not have come down the watch yet.
    # The check of a large namespace sees no edits, so the agents that bear on this workload are read too.
    involved = dict.fromkeys(filter(None, [search.current_agent, choice.agent, *choice.skips]))
    about_each = [Question(search.cache, namespace, name) for name in involved]
    return [Question(search.cache, namespace), *about_each[:MAX_READS]]
