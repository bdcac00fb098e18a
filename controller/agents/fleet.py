"""The caches of agents, workloads and pods, and which agent a change to one of them wakes."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from controller.agents.pods import NOT_SUCCEEDED, CachedPod
from controller.agents.precheck import Answers
from controller.agents.settings import LightrunSettings
from controller.agents.slots import Slots
from controller.agents.workloads import ROLLING, CachedWorkload, WorkloadKey
from controller.runtime.reconciler import Reconciler
from crds.rollout import RolloutSpec
from kube.client import Selection
from kube.objects import Key, Obj, labels_of, utcnow
from kube.resources import NAMESPACES, PODS
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.base import Agent
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.labels import DISABLED, ENABLED, INJECTION_LABEL
from webhook.injection.select import everyone_in, index_terms, search_terms
from webhook.injection.target import WORKLOADS

Listener = Callable[[WorkloadKey, set[Key], Key | None], Iterable[Key]]
"""Hears of a workload whose state may have changed, the agents that this concerns, and the one that caused it if any.

Gives any more agents to wake.
"""


@dataclass(frozen=True, slots=True)
class _Image:
    """An index term: the agents whose status says this of an installer image."""

    relation: Literal["names", "failed", "worked"]
    image: str


class Fleet:
    def __init__(self, reconciler: Reconciler[Any, Any], kind: type[LightrunAgent], settings: LightrunSettings) -> None:
        self.kind, self.settings = kind, settings
        self._client = reconciler.client
        self._listener: Listener = lambda *_: ()
        self._with_templates: set[WorkloadKey] = set()
        """Those that an agent has wanted. Their templates are kept even without a trace of one."""
        # The webhook decides about every kind at once, so the same decision needs the agents of every kind.
        self._agents = {
            each: reconciler.watch(
                Selection(each.definition.resource), each.of, self._announce_agent, index=_agent_terms, optional=True
            )
            for each in AGENT_KINDS
        }
        self._namespaces = reconciler.watch(Selection(NAMESPACES, metadata_only=True), _label_of, self._agents_in)
        self._workloads = {
            name: reconciler.watch(
                Selection(resource), self._keep, self._announce_workload, index=CachedWorkload.index_terms
            )
            for name, resource in WORKLOADS.items()
        }
        self._pods = reconciler.watch(
            Selection(PODS, fields=NOT_SUCCEEDED),
            partial(CachedPod.of, kind),
            self._announce_pod,
            index=CachedPod.index_terms,
        )
        self.slots = Slots(settings.rollout_max_concurrent, self.slot_holders, reconciler.loop.queue.add)
        self.answers = Answers()
        for cache in self._workloads.values():
            cache.on_change(self._workload_changed)

    def on_change(self, listener: Listener) -> None:
        self._listener = listener

    # Namespaces

    def is_enabled(self, namespace: str) -> bool:
        return self._label(namespace) == ENABLED and namespace not in self.settings.excluded_namespaces

    def is_disabled(self, namespace: str) -> bool:
        """On purpose, as against never enabled."""
        return self._label(namespace) == DISABLED

    def _label(self, namespace: str) -> str:
        labelled = self._namespaces.get(Key("", namespace))
        return labelled[1] if labelled else ""

    # Agents

    @property
    def agent_changes(self) -> int:
        return sum(cache.changes for cache in self._agents.values())

    def agent(self, key: Key) -> Agent | None:
        return self._agents[self.kind].get(key)

    def agents_for(self, workload: CachedWorkload, own: Agent | None) -> list[Agent]:
        """Of every kind, all that may want it or have it. `own` takes the place of its cached version."""
        (namespace, name), labels = workload.key, workload.labels()
        agents = [own] if own else []
        for kind, cache in self._agents.items():
            current = workload.agent if kind is self.kind else kind.agent_in(workload.target())
            cached = cache.lookup(*search_terms(namespace, workload.kind, name, labels, current))
            agents += [each for each in cached if not (own and kind is self.kind and each.key == own.key)]
        return agents

    def halted_with(self, image: str) -> list[LightrunAgent]:
        return [each for each in self._agents[self.kind].lookup(_Image("failed", image)) if isinstance(each, self.kind)]

    def has_worked(self, image: str) -> bool:
        return self._agents[self.kind].count(_Image("worked", image)) > 0

    # Workloads and pods

    def workload(self, identity: WorkloadKey) -> CachedWorkload | None:
        return self._workloads[identity.kind].get(identity.key)

    def fetch_template(self, workload: CachedWorkload) -> CachedWorkload | None:
        """Fetches the template if the cache lacks it, and keeps it from then on. None if the workload is gone."""
        if workload.has_template:
            return workload
        self._with_templates.add(workload.identity)
        obj = self._client.find(workload.resource, workload.key)
        return self.absorb(obj) if obj else None

    def absorb(self, obj: Obj) -> CachedWorkload | None:
        cache = self._workloads[obj["kind"]]
        cache.absorb(obj)
        cached = cache.get(Key.of(obj))
        if cached and cached.has_template and cached.version == obj["metadata"]["resourceVersion"]:
            return cached
        return CachedWorkload.of(self.kind, obj)

    def unreadable(self, namespace: str) -> list[str]:
        """Workloads that their cache has set aside. Nothing is known of their agents."""
        return [
            f"{kind}/{key.name}"
            for kind, cache in self._workloads.items()
            for key in list(cache.set_aside)
            if key.namespace == namespace
        ]

    def injected_by(self, key: Key) -> list[CachedWorkload]:
        """The workloads whose template or metadata has any trace of an agent."""
        found = [workload for cache in self._workloads.values() for workload in cache.lookup(key)]
        return [workload for workload in found if workload.agent == key.name]

    def pods_of(self, identity: WorkloadKey) -> list[CachedPod]:
        return self._pods.lookup(identity)

    def pods_with(self, key: Key) -> list[CachedPod]:
        return [pod for pod in self._pods.lookup(key) if not pod.is_finished]

    def concerning(self, key: Key, agent: Agent | None) -> list[CachedWorkload]:
        """The workloads that an agent wants, or of which it is in the template, the step or a pod."""
        found = [workload for cache in self._workloads.values() for workload in cache.lookup(key)]
        found += filter(None, map(self.workload, {pod.workload for pod in self.pods_with(key)}))
        found += self._wanted_by(agent) if agent else ()
        by_identity = {workload.identity: workload for workload in found}
        return [by_identity[identity] for identity in sorted(by_identity)]

    def concerning_among(self, some: Iterable[WorkloadKey], key: Key, agent: Agent | None) -> list[CachedWorkload]:
        def is_concerned(workload: CachedWorkload) -> bool:
            if key in workload.agents or (agent and _wants(agent, workload)):
                return True
            return any(pod.agent == key.name and not pod.is_finished for pod in self.pods_of(workload.identity))

        return list(filter(is_concerned, filter(None, map(self.workload, some))))

    def slot_holders(self) -> dict[WorkloadKey, Key]:
        """A slot is given back when the rollout is done or has timed out, or has failed and is left as it is."""
        holders, now = {}, utcnow()
        for workload in (each for cache in self._workloads.values() for each in cache.lookup(ROLLING)):
            assert workload.step
            key = Key(workload.key.namespace, workload.step.agent)
            agent = self.agent(key)
            assert agent is None or isinstance(agent, LightrunAgent)
            spec = agent.rollout_spec if agent else RolloutSpec()
            failed = agent and any(each.workload == str(workload) for each in agent.status.rollout.failures)
            timed_out = abs(now - workload.step.started_at).total_seconds() >= spec.timeout_seconds
            if not timed_out and (spec.withdraw or not failed):
                holders[workload.identity] = key
        return holders

    def _keep(self, obj: Obj) -> CachedWorkload | None:
        is_wanted = WorkloadKey(obj["kind"], Key.of(obj)) in self._with_templates
        return CachedWorkload.of(self.kind, obj, is_wanted=is_wanted)

    def _wanted_by(self, agent: Agent) -> Iterator[CachedWorkload]:
        selector, namespace = agent.selector, agent.key.namespace
        if selector is None:
            return
        for cache in (self._workloads[kind] for kind in selector.kinds):
            if selector.name:
                candidates = list(filter(None, [cache.get(Key(namespace, selector.name))]))
            else:
                candidates = cache.lookup(*selector.terms(namespace))
            yield from (each for each in candidates if _wants(agent, each))

    # Each of these tells the listener of the workloads that a change bears on, and returns the agents to wake.
    # Until a cache has been filled no pass runs, and every agent is waiting for its first.

    def _announce_workload(self, workload: CachedWorkload) -> set[Key]:
        in_pods = {pod.agent for pod in self.pods_of(workload.identity) if pod.agent}
        return self._announce(workload, {Key(workload.key.namespace, name) for name in in_pods})

    def _announce(self, workload: CachedWorkload, others: Iterable[Key] = (), cause: Key | None = None) -> set[Key]:
        (namespace, name), labels, concerned = workload.key, workload.labels(), workload.agents.union(others)
        if not self._workloads[workload.kind].synced.is_set():
            return concerned
        agents = self._agents[self.kind].lookup(*search_terms(namespace, workload.kind, name, labels, ""))
        concerned |= {
            each.key for each in agents if each.selector and each.selector.matches(workload.kind, name, labels)
        }
        return concerned.union(self._listener(workload.identity, concerned, cause))

    def _announce_pod(self, pod: CachedPod) -> set[Key]:
        own = {Key(pod.key.namespace, pod.agent)} if pod.agent else set()
        if not self._pods.synced.is_set():
            return own
        workload = self.workload(pod.workload)
        return own.union(self._listener(pod.workload, own, None), self._announce(workload) if workload else ())

    def _announce_agent(self, agent: Agent) -> set[Key]:
        """It wakes its rivals, which may inherit its workloads, and those that can learn from it about an image."""
        if not self._agents[type(agent)].synced.is_set():
            return set()
        cause = agent.key if type(agent) is self.kind else None
        workloads = self.concerning(agent.key, agent)
        affected = {key for workload in workloads for key in self._announce(workload, cause=cause)}
        if isinstance(agent, LightrunAgent):
            terms = [_Image("failed", agent.status.rollout.working_image)]
            terms += [_Image("names", agent.image)] if agent.hold else []
            affected |= {each.key for each in self._agents[self.kind].lookup(*terms)}
        return affected - {agent.key}

    def _agents_in(self, labelled: tuple[str, str]) -> Iterator[Key]:
        namespace = labelled[0]
        yield from (agent.key for agent in self._agents[self.kind].lookup(everyone_in(namespace)))
        for cache in self._workloads.values():
            yield from (key for workload in cache.lookup(namespace) for key in workload.agents)

    def _workload_changed(self, _key: Key, before: CachedWorkload | None, after: CachedWorkload | None) -> None:
        if before and before.is_rolling and not (after and after.is_rolling):
            self.slots.wake_next()
        if before and not after:
            self.answers.forget(before.identity)
            self._with_templates.discard(before.identity)


def _wants(agent: Agent, workload: CachedWorkload) -> bool:
    if agent.selector is None or agent.deleting:
        return False
    return agent.selector.matches(workload.kind, workload.key.name, workload.labels())


def _agent_terms(agent: Agent) -> list[Hashable]:
    terms = index_terms(agent.key, agent.selector)
    if isinstance(agent, LightrunAgent):
        terms += [_Image("names", agent.image), _Image("worked", agent.status.rollout.working_image)]
        terms += [_Image("failed", agent.image)] if agent.hold else []
    return terms


def _label_of(namespace: Obj) -> tuple[str, str] | None:
    value = labels_of(namespace).get(INJECTION_LABEL)
    return (Key.of(namespace).name, value) if value else None
