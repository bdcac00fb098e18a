"""The caches of agents, workloads and pods, and which agent a change to one of them wakes."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from controller.agents.pods import NOT_SUCCEEDED, CachedPod
from controller.agents.precheck import Answers
from controller.agents.settings import LightrunSettings
from controller.agents.slots import Slots
from controller.agents.state import WorkloadState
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
from webhook.injection.select import index_terms, search_terms
from webhook.injection.target import WORKLOADS


@dataclass(frozen=True, slots=True)
class _Image:
    """An index term: the agents whose status says this of an installer image."""

    relation: Literal["names", "failed", "worked"]
    image: str


class Fleet:
    def __init__(self, reconciler: Reconciler[Any, Any], kind: type[LightrunAgent], settings: LightrunSettings) -> None:
        self.kind, self.settings = kind, settings
        # The webhook decides about every kind at once, so the same decision needs the agents of every kind.
        self._agents = {
            each: reconciler.watch(
                Selection(each.definition.resource), each.of, self._affected_by, index=_agent_terms, optional=True
            )
            for each in AGENT_KINDS
        }
        self._namespaces = reconciler.watch(Selection(NAMESPACES, metadata_only=True), _label_of, self._agents_in)
        keep = partial(CachedWorkload.of, kind)
        self._workloads = {
            name: reconciler.watch(Selection(resource), keep, self._agents_of, index=CachedWorkload.index_terms)
            for name, resource in WORKLOADS.items()
        }
        self._pods = reconciler.watch(
            Selection(PODS, fields=NOT_SUCCEEDED),
            partial(CachedPod.of, kind),
            self._agents_of_pod,
            index=CachedPod.index_terms,
        )
        self.slots = Slots(settings.rollout_max_concurrent, self.slot_holders, reconciler.loop.queue.add)
        self.answers = Answers()
        for cache in self._workloads.values():
            cache.on_change(self._workload_changed)

    def is_enabled(self, namespace: str) -> bool:
        return self._label(namespace) == ENABLED and namespace not in self.settings.excluded_namespaces

    def is_disabled(self, namespace: str) -> bool:
        """On purpose, as against never enabled."""
        return self._label(namespace) == DISABLED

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

    def pods_with(self, key: Key) -> list[CachedPod]:
        return [pod for pod in self._pods.lookup(key) if not pod.is_finished]

    def concerning(self, key: Key, agent: Agent | None) -> list[CachedWorkload]:
        """The workloads that an agent wants, or of which it is in the template, the step or a pod."""
        found = [workload for cache in self._workloads.values() for workload in cache.lookup(key)]
        found += filter(None, map(self._workload, {pod.workload for pod in self.pods_with(key)}))
        found += self._wanted_by(agent) if agent else ()
        by_identity = {workload.identity: workload for workload in found}
        return [by_identity[identity] for identity in sorted(by_identity)]

    def state_of(self, workload: CachedWorkload, own: Agent | None) -> WorkloadState:
        """`own` is the agent as this pass sees it, which may be ahead of the cache."""
        namespace, name = workload.key
        agents = [own] if own else []
        for kind, cache in self._agents.items():
            current = workload.agent if kind is self.kind else kind.agent_in(workload.target())
            cached = cache.lookup(*search_terms(namespace, workload.kind, name, current))
            agents += [each for each in cached if not (own and kind is self.kind and each.key == own.key)]
        pods = self._pods.lookup(workload.identity)
        state = WorkloadState.of(self.kind, workload, pods, agents, enabled=self.is_enabled(namespace))
        state.may_nudge &= namespace not in self.settings.excluded_namespaces
        return state

    def absorb(self, obj: Obj) -> CachedWorkload | None:
        self._workloads[obj["kind"]].absorb(obj)
        return CachedWorkload.of(self.kind, obj)

    def slot_holders(self) -> dict[WorkloadKey, Key]:
        """A slot is given back when the rollout is done or has timed out, or has failed and is left as it is."""
        holders, now = {}, utcnow()
        for workload in (each for cache in self._workloads.values() for each in cache.lookup(ROLLING)):
            assert workload.step
            key = Key(workload.key.namespace, workload.step.agent)
            agent = self._agents[self.kind].get(key)
            assert agent is None or isinstance(agent, LightrunAgent)
            spec = agent.rollout_spec if agent else RolloutSpec()
            failed = agent and any(each.workload == str(workload) for each in agent.status.rollout.failures)
            timed_out = abs(now - workload.step.started_at).total_seconds() >= spec.timeout_seconds
            if not timed_out and (spec.withdraw or not failed):
                holders[workload.identity] = key
        return holders

    def agents_that(self, relation: Literal["failed", "worked"], image: str) -> list[LightrunAgent]:
        return [each for each in self._agents[self.kind].lookup(_Image(relation, image)) if isinstance(each, self.kind)]

    def _label(self, namespace: str) -> str:
        labelled = self._namespaces.get(Key("", namespace))
        return labelled[1] if labelled else ""

    def _workload(self, identity: WorkloadKey) -> CachedWorkload | None:
        return self._workloads[identity.kind].get(identity.key)

    def _wanted_by(self, agent: Agent) -> Iterator[CachedWorkload]:
        selector, namespace = agent.selector, agent.key.namespace
        if selector is None or agent.deleting:
            return
        for kind in selector.kinds:
            if selector.name:
                yield from filter(None, [self._workloads[kind].get(Key(namespace, selector.name))])
            else:
                here = self._workloads[kind].lookup(namespace)
                yield from (each for each in here if selector.matches(kind, each.key.name, each.labels()))

    def _workload_changed(self, _key: Key, before: CachedWorkload | None, after: CachedWorkload | None) -> None:
        if before and before.is_rolling and not (after and after.is_rolling):
            self.slots.wake_next()
        if before and not after:
            self.answers.forget(before.identity)

    def _agents_of(self, workload: CachedWorkload) -> Iterator[Key]:
        namespace, name = workload.key
        yield from workload.agents
        for agent in self._agents[self.kind].lookup(*search_terms(namespace, workload.kind, name, workload.agent)):
            if agent.selector and agent.selector.matches(workload.kind, name, workload.labels()):
                yield agent.key

    def _agents_of_pod(self, pod: CachedPod) -> Iterator[Key]:
        if pod.agent:
            yield Key(pod.key.namespace, pod.agent)
        if workload := self._workload(pod.workload):
            yield from self._agents_of(workload)

    def _agents_in(self, labelled: tuple[str, str]) -> Iterator[Key]:
        namespace = labelled[0]
        yield from (agent.key for agent in self._agents[self.kind].lookup(Key(namespace, "*")))
        for cache in self._workloads.values():
            yield from (key for workload in cache.lookup(namespace) for key in workload.agents)

    def _affected_by(self, agent: Agent) -> Iterator[Key]:
        """Its rivals, which may inherit its workloads, and those that can learn from it about an image."""
        namespace, named = agent.key.namespace, agent.selector.named if agent.selector else None
        terms: list[Hashable] = [(namespace, *named), namespace] if named else [Key(namespace, "*")]
        if isinstance(agent, LightrunAgent):
            terms.append(_Image("failed", agent.status.rollout.working_image))
            terms += [_Image("names", agent.image)] if agent.hold else []
        return (each.key for each in self._agents[self.kind].lookup(*terms) if each.key != agent.key)


def _agent_terms(agent: Agent) -> list[Hashable]:
    """Key(namespace, "*") finds all the agents of a namespace."""
    terms = [Key(agent.key.namespace, "*"), *index_terms(agent.key, agent.selector)]
    if isinstance(agent, LightrunAgent):
        terms += [_Image("names", agent.image), _Image("worked", agent.status.rollout.working_image)]
        terms += [_Image("failed", agent.image)] if agent.hold else []
    return terms


def _label_of(namespace: Obj) -> tuple[str, str] | None:
    value = labels_of(namespace).get(INJECTION_LABEL)
    return (Key.of(namespace).name, value) if value else None
