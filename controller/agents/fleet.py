"""The caches of agents, workloads and pods, and which agent a change to one of them wakes."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import Any

from controller.agents.namespaces import Namespace, Namespaces
from controller.agents.pods import NOT_SUCCEEDED, CachedPod
from controller.agents.precheck import Answers
from controller.agents.registry import Registry, Term, terms_of
from controller.agents.settings import LightrunSettings
from controller.agents.slots import Slots
from controller.agents.workloads import ROLLING, CachedWorkload, WorkloadKey
from controller.runtime.queue import WorkQueue
from controller.runtime.runtime import Runtime
from crds.rollout import RolloutSpec
from kube.client import Selection
from kube.informer import Informer
from kube.objects import Key, Obj, utcnow
from kube.resources import NAMESPACES, PODS, Resource
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.base import Agent, AgentKind
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.pods import would_select
from webhook.injection.select import agent_key, agent_name, everyone_in
from webhook.injection.target import WORKLOADS

Listener = Callable[[WorkloadKey, set[Key], Key | None], Iterable[Key]]
"""Hears of a workload whose state may have changed, the agents that this concerns, and the one that caused it if any.

Gives any more agents to wake.
"""


class Fleet:
    """The reconcilers of namespaced and of cluster agents share one, and with it the limit on rollouts."""

    def __init__(self, runtime: Runtime, kind: type[LightrunAgent], settings: LightrunSettings) -> None:
        self.kind, self.settings = kind, settings
        self._client = runtime.client
        self._queues: dict[bool, WorkQueue] = {}
        self._listener: Listener = lambda *_: ()
        self._owner_listener: Callable[[WorkloadKey, set[Key]], object] = lambda *_: None
        self._with_templates: set[WorkloadKey] = set()
        """Those that an agent has wanted. Their templates are kept even without a trace of one."""

        def watch_agents(resource: Resource, each: AgentKind) -> Informer[Agent]:
            return runtime.watch(
                Selection(resource), each.of, self._announce_agent, self.wake, index=terms_of, optional=True
            )

        namespaces = runtime.watch(
            Selection(NAMESPACES, metadata_only=True), Namespace.of, self._announce_namespace, self.wake
        )
        self.namespaces = Namespaces(namespaces, settings.excluded_namespaces)
        self.agents = Registry(
            kind, self.namespaces, watch_agents, has_cluster_agents=settings.has_cluster_agents(runtime)
        )
        self._workloads = {
            name: runtime.watch(
                Selection(resource), self._keep, self._announce_workload, self.wake, index=CachedWorkload.index_terms
            )
            for name, resource in WORKLOADS.items()
        }
        self.pods = runtime.watch(
            Selection(PODS, fields=NOT_SUCCEEDED),
            partial(CachedPod.of, kind),
            self._announce_pod,
            self.wake,
            index=CachedPod.index_terms,
        )
        self.caches: list[Informer[Any]] = [namespaces, *self.agents.caches, *self._workloads.values(), self.pods]
        self.slots = Slots(settings.rollout_max_concurrent, self.slot_holders, self.wake)
        self.answers = Answers()
        for cache in self._workloads.values():
            cache.on_change(self._workload_changed)

    def on_change(self, listener: Listener) -> None:
        self._listener = listener

    def on_pod_change(self, listener: Callable[[WorkloadKey, set[Key]], object]) -> None:
        """It hears of a pod's owner, and of the agents that select the pod or were put into it as it was created."""
        self._owner_listener = listener

    def serve(self, queue: WorkQueue, *, is_cluster: bool) -> None:
        self._queues[is_cluster] = queue

    def wake(self, agent: Key) -> None:
        """While cluster agents are off, what they have left is removed like that of any agent that has gone."""
        self._queues.get(not agent.namespace, self._queues[False]).add(agent)

    # Workloads and pods

    def agents_for(self, workload: CachedWorkload, own: Agent | None) -> list[Agent]:
        """Of every kind, all that may want it or have it."""
        (namespace, name), labels = workload.key, workload.labels()
        found: list[Agent] = []
        for kind in AGENT_KINDS:
            current = workload.agent if kind is self.kind else kind.agent_in(workload.target())
            found += self.agents.search(kind, namespace, (workload.kind, name), labels, current)
        return self.agents.with_own(found, own, namespace)

    def agents_for_pod(self, pod: CachedPod, own: Agent | None = None) -> list[Agent]:
        """Those of our kind whose podSelector matches it."""
        namespace, labels = pod.key.namespace, pod.labels()
        found = self.agents.with_own(self.agents.search(self.kind, namespace, ("Pod", ""), labels), own, namespace)
        return [each for each in found if each.matches_pod(labels)]

    def workload(self, identity: WorkloadKey) -> CachedWorkload | None:
        cache = self._workloads.get(identity.kind)
        return cache.get(identity.key) if cache else None

    def workloads_in(self, namespace: str) -> list[CachedWorkload]:
        return [workload for cache in self._workloads.values() for workload in cache.lookup(namespace)]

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
        """Workloads that their cache has set aside, in one namespace or in all. Nothing is known of their agents."""
        return [
            WorkloadKey(kind, key).subject(is_cluster=not namespace)
            for kind, cache in self._workloads.items()
            for key in list(cache.set_aside)
            if namespace in ("", key.namespace)
        ]

    def injected_by(self, key: Key) -> list[CachedWorkload]:
        """The workloads whose template or metadata has any trace of an agent."""
        found = [workload for cache in self._workloads.values() for workload in cache.lookup(key)]
        return [workload for workload in found if workload.agent == agent_name(key)]

    def pods_of(self, identity: WorkloadKey) -> list[CachedPod]:
        return self.pods.lookup(identity)

    def pods_with(self, key: Key) -> list[CachedPod]:
        """Those that have an agent from their template."""
        return [pod for pod in self.pods.lookup(key) if not pod.is_finished]

    def concerning(self, key: Key, agent: Agent | None) -> list[CachedWorkload]:
        """The workloads that an agent wants, or of which it is in the template, the step or a pod."""
        found = [workload for cache in self._workloads.values() for workload in cache.lookup(key)]
        found += filter(None, map(self.workload, {pod.workload for pod in self.pods_with(key)}))
        found += self._wanted_by(agent) if agent else ()
        by_identity = {workload.identity: workload for workload in found}
        return [by_identity[identity] for identity in sorted(by_identity)]

    def concerning_among(self, some: Iterable[WorkloadKey], key: Key, agent: Agent | None) -> list[CachedWorkload]:
        def is_concerned(workload: CachedWorkload) -> bool:
            if key in workload.agents:
                return True
            if agent and _wants(agent, workload) and self.namespaces.reaches(agent, workload.key.namespace):
                return True
            return any(pod.agent == agent_name(key) and not pod.is_finished for pod in self.pods_of(workload.identity))

        return list(filter(is_concerned, filter(None, map(self.workload, some))))

    def slot_holders(self) -> dict[WorkloadKey, Key]:
        """A slot is given back when the rollout is done or has timed out, or has failed and is left as it is."""
        holders, now = {}, utcnow()
        for workload in (each for cache in self._workloads.values() for each in cache.lookup(ROLLING)):
            assert workload.step
            key = agent_key(workload.key.namespace, workload.step.agent)
            agent, subject = self.agents.get(key), workload.identity.subject(is_cluster=not key.namespace)
            spec = agent.rollout_spec if agent else RolloutSpec()
            failed = agent and any(each.workload == subject for each in agent.status.rollout.failures)
            timed_out = abs(now - workload.step.started_at).total_seconds() >= spec.timeout_seconds
            if not timed_out and (spec.withdraw or not failed):
                holders[workload.identity] = key
        for agent in self.agents.with_terms(Term("restarts")):
            for restart in agent.status.rollout.restarts:
                age = abs(now - datetime.fromisoformat(restart.started_at)).total_seconds()
                if not restart.is_over and age < agent.rollout_spec.timeout_seconds:
                    holders[WorkloadKey.parse(restart.workload, agent.key.namespace)] = agent.key
        return holders

    def _keep(self, obj: Obj) -> CachedWorkload | None:
        is_wanted = WorkloadKey(obj["kind"], Key.of(obj)) in self._with_templates
        return CachedWorkload.of(self.kind, obj, is_wanted=is_wanted)

    def _wanted_by(self, agent: Agent) -> Iterator[CachedWorkload]:
        selector = agent.selector
        if selector is None or selector.selects_pods:
            return
        for namespace in self.namespaces.reached_by(agent):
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
        return self._announce(workload, {agent_key(workload.key.namespace, name) for name in in_pods})

    def _announce(self, workload: CachedWorkload, others: Iterable[Key] = (), cause: Key | None = None) -> set[Key]:
        (namespace, name), labels, concerned = workload.key, workload.labels(), workload.agents.union(others)
        if not self._workloads[workload.kind].synced.is_set():
            return concerned
        agents = self.agents.search(self.kind, namespace, (workload.kind, name), labels)
        concerned |= {each.key for each in agents if each.matches(workload.kind, name, labels)}
        return concerned.union(self._listener(workload.identity, concerned, cause))

    def _announce_pod(self, pod: CachedPod) -> set[Key]:
        namespace = pod.key.namespace
        own = {agent_key(namespace, pod.agent)} if pod.agent else set()
        direct = {agent_key(namespace, pod.admitted.agent)} if pod.admitted else set()
        if not self.pods.synced.is_set():
            return own | direct
        if self.agents.has(Term("selects pods")):
            direct |= {each.key for each in self.agents_for_pod(pod)}
        self._owner_listener(pod.workload, direct)
        if pod.has_no_template:
            labels = pod.labels()
            selecting = self.agents.search(self.kind, namespace, ("Pod", ""), labels)
            return own | direct | {each.key for each in selecting if would_select(each, labels)}
        workload = self.workload(pod.workload)
        return own.union(direct, self._listener(pod.workload, own, None), self._announce(workload) if workload else ())

    def _announce_agent(self, agent: Agent) -> set[Key]:
        """It wakes its rivals, which may inherit its workloads, and those that can learn from it about an image."""
        if not self.agents.is_filled(agent):
            return set()
        cause = agent.key if type(agent) is self.kind else None
        workloads = self.concerning(agent.key, agent)
        affected = {key for workload in workloads for key in self._announce(workload, cause=cause)}
        terms = []
        if agent.selects_pods:
            scopes = [""] if agent.is_cluster else [agent.key.namespace, "*"]
            terms += [Term("selects by label", scope) for scope in scopes]
        if isinstance(agent, LightrunAgent):
            terms += [Term("failed with image", agent.status.rollout.working_image)]
            terms += [Term("names image", agent.image)] if agent.hold else []
        return affected.union(each.key for each in self.agents.with_terms(*terms)) - {agent.key}

    def _announce_namespace(self, namespace: Namespace) -> Iterator[Key]:
        if self.namespaces.cache.synced.is_set():
            yield from (agent.key for agent in self.agents.with_terms(everyone_in(namespace.name), everyone_in("")))
            for workload in self.workloads_in(namespace.name):
                yield from self._announce_workload(workload)

    def _workload_changed(self, _key: Key, before: CachedWorkload | None, after: CachedWorkload | None) -> None:
        if before and before.is_rolling and not (after and after.is_rolling):
            self.slots.wake_next()
        if before and not after:
            self.answers.forget(before.identity)
            self._with_templates.discard(before.identity)


def _wants(agent: Agent, workload: CachedWorkload) -> bool:
    return not agent.deleting and agent.matches(workload.kind, workload.key.name, workload.labels())
