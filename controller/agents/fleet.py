"""Agents, workloads and pods as one kind of agent sees them, and which agent a change to one of them wakes."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager

from controller.agents.caches import Caches
from controller.agents.namespaces import Namespace
from controller.agents.pods import CachedPod
from controller.agents.precheck import Answers
from controller.agents.registry import Term
from controller.agents.workloads import AgentKey, CachedWorkload, WorkloadKey
from kube.objects import Key, Obj
from webhook.injection.agents.base import Agent
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.kinds import LightrunKind
from webhook.injection.pods import would_select
from webhook.injection.select import agent_key, agent_name, everyone_in

Listener = Callable[[WorkloadKey, set[Key], Key | None], Iterable[Key]]
"""Hears of a workload whose state may have changed, the agents that this concerns, and the one that caused it if any.

Gives any more agents to wake.
"""


class Fleet:
    def __init__(self, caches: Caches, kind: LightrunKind) -> None:
        self.caches, self.kind, self.settings = caches, kind, caches.settings
        self.namespaces, self.agents = caches.namespaces, caches.agents[kind]
        self._workloads, self._pods = caches.workloads, caches.pods
        self._listener: Listener = lambda *_: ()
        self._owner_listener: Callable[[WorkloadKey, set[Key]], object] = lambda *_: None
        self.answers = Answers()
        caches.audiences[kind] = self
        for cache in self._workloads.values():
            cache.on_change(self._forget_answer)

    def on_change(self, listener: Listener) -> None:
        self._listener = listener

    def on_pod_change(self, listener: Callable[[WorkloadKey, set[Key]], object]) -> None:
        """It hears of a pod's owner, and of the agents that select the pod or were put into it as it was created."""
        self._owner_listener = listener

    def wake(self, agent: Key) -> None:
        self.caches.wake(AgentKey(self.kind, agent))

    def claim_slot(self, workload: WorkloadKey, agent: Key, own_limit: int | None) -> AbstractContextManager[bool]:
        return self.caches.slots.claim(workload, AgentKey(self.kind, agent), own_limit)

    def leave_line(self, agent: Key) -> None:
        self.caches.slots.leave_line(AgentKey(self.kind, agent))

    # Workloads and pods

    def agents_for(self, workload: CachedWorkload, own: Agent | None) -> list[Agent]:
        """All that may want it or have it."""
        namespace, name = workload.key
        found = self.agents.search(namespace, (workload.kind, name), workload.labels(), workload.agent)
        return self.agents.with_own(found, own, namespace)

    def agents_for_pod(self, pod: CachedPod, own: Agent | None = None) -> list[Agent]:
        """Those whose podSelector matches it."""
        namespace, labels = pod.key.namespace, pod.labels()
        found = self.agents.with_own(self.agents.search(namespace, ("Pod", ""), labels), own, namespace)
        return [each for each in found if each.matches_pod(labels)]

    def workload(self, identity: WorkloadKey) -> CachedWorkload | None:
        cache = self._workloads.get(identity.kind)
        cached = cache.get(identity.key) if cache else None
        return cached and cached.seen_by(self.kind)

    def fetch_template(self, workload: CachedWorkload) -> CachedWorkload | None:
        """Fetches the template if the cache lacks it. None if the workload is gone."""
        if workload.has_template:
            return workload
        obj = self.caches.fetch(workload)
        return self.absorb(obj) if obj else None

    def absorb(self, obj: Obj) -> CachedWorkload | None:
        self._workloads[obj["kind"]].absorb(obj)
        cached = self.workload(WorkloadKey(obj["kind"], Key.of(obj)))
        if cached and cached.has_template and cached.version == obj["metadata"]["resourceVersion"]:
            return cached
        return CachedWorkload.of(self.kind, obj)

    def injected_by(self, key: Key) -> list[CachedWorkload]:
        """The workloads whose template or metadata has any trace of an agent."""
        return [workload for workload in self._naming(key) if workload.agent == agent_name(key)]

    def pods(self, *terms: Hashable) -> list[CachedPod]:
        return [pod.seen_by(self.kind) for pod in self._pods.lookup(*terms)]

    def pods_of(self, identity: WorkloadKey) -> list[CachedPod]:
        return self.pods(identity)

    def pods_with(self, key: Key) -> list[CachedPod]:
        """Those that have an agent from their template."""
        return [pod for pod in self.pods(AgentKey(self.kind, key)) if not pod.is_finished]

    def concerning(self, key: Key, agent: Agent | None) -> list[CachedWorkload]:
        """The workloads that an agent wants, or of which it is in the template, the step or a pod."""
        found = self._naming(key)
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

    def _naming(self, key: Key) -> list[CachedWorkload]:
        term = AgentKey(self.kind, key)
        return [each.seen_by(self.kind) for cache in self._workloads.values() for each in cache.lookup(term)]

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
                yield from (each.seen_by(self.kind) for each in candidates if _wants(agent, each))

    # Each of these tells the listener of the workloads that a change bears on, and returns the agents to wake.
    # Until a cache has been filled no pass runs, and every agent is waiting for its first.

    def announce_workload(self, workload: CachedWorkload) -> set[Key]:
        in_pods = {pod.agent for pod in self.pods_of(workload.identity) if pod.agent}
        return self._announce(workload, {agent_key(workload.key.namespace, name) for name in in_pods})

    def _announce(self, workload: CachedWorkload, others: Iterable[Key] = (), cause: Key | None = None) -> set[Key]:
        (namespace, name), labels, concerned = workload.key, workload.labels(), workload.agents.union(others)
        if not self._workloads[workload.kind].synced.is_set():
            return concerned
        agents = self.agents.search(namespace, (workload.kind, name), labels)
        concerned |= {each.key for each in agents if each.matches(workload.kind, name, labels)}
        return concerned.union(self._listener(workload.identity, concerned, cause))

    def announce_pod(self, pod: CachedPod) -> set[Key]:
        namespace = pod.key.namespace
        own = {agent_key(namespace, pod.agent)} if pod.agent else set()
        direct = {agent_key(namespace, pod.admitted.agent)} if pod.admitted else set()
        if not self._pods.synced.is_set():
            return own | direct
        if self.agents.has(Term("selects pods")):
            direct |= {each.key for each in self.agents_for_pod(pod)}
        self._owner_listener(pod.workload, direct)
        if pod.has_no_template:
            labels = pod.labels()
            selecting = self.agents.search(namespace, ("Pod", ""), labels)
            return own | direct | {each.key for each in selecting if would_select(each, labels)}
        workload = self.workload(pod.workload)
        return own.union(direct, self._listener(pod.workload, own, None), self._announce(workload) if workload else ())

    def announce_agent(self, agent: LightrunAgent) -> set[Key]:
        """It wakes its rivals, which may inherit its workloads, and those that can learn from it about an image."""
        if not self.agents.is_filled(agent):
            return set()
        workloads = self.concerning(agent.key, agent)
        affected = {key for workload in workloads for key in self._announce(workload, cause=agent.key)}
        terms = []
        if agent.selects_pods:
            scopes = [""] if agent.is_cluster else [agent.key.namespace, "*"]
            terms += [Term("selects by label", scope) for scope in scopes]
        terms += [Term("failed with image", agent.status.rollout.working_image)]
        terms += [Term("names image", agent.image)] if agent.hold else []
        return affected.union(each.key for each in self.agents.with_terms(*terms)) - {agent.key}

    def announce_namespace(self, namespace: Namespace) -> Iterator[Key]:
        if self.namespaces.cache.synced.is_set():
            yield from (agent.key for agent in self.agents.with_terms(everyone_in(namespace.name), everyone_in("")))
            for workload in self.caches.workloads_in(namespace.name):
                yield from self.announce_workload(workload.seen_by(self.kind))

    def _forget_answer(self, _key: Key, before: CachedWorkload | None, after: CachedWorkload | None) -> None:
        if before and not after:
            self.answers.forget(before.identity)


def _wants(agent: Agent, workload: CachedWorkload) -> bool:
    return not agent.deleting and agent.matches(workload.kind, workload.key.name, workload.labels())
