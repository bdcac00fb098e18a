"""What all kinds of agents share: one cache of each resource, and the cluster's limit on rollouts."""

from collections.abc import Container, Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import Any, Protocol

from controller.agents.namespaces import Namespace, Namespaces
from controller.agents.pods import NOT_SUCCEEDED, CachedPod
from controller.agents.registry import Registry, Term, terms_of
from controller.agents.settings import LightrunSettings
from controller.agents.slots import Slots
from controller.agents.workloads import ROLLING, AgentKey, CachedWorkload, WorkloadKey
from controller.runtime.queue import WorkQueue
from controller.runtime.runtime import Runtime
from crds.cluster_agent import CLUSTER_AGENT
from crds.rollout import RolloutSpec
from kube.client import Selection
from kube.informer import Informer
from kube.objects import Key, Obj, utcnow
from kube.resources import NAMESPACES, PODS, Resource
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS, LightrunKind, agent_of
from webhook.injection.select import agent_key
from webhook.injection.target import WORKLOADS


class Audience(Protocol):
    """Hears of changes for one kind of agent. Each answer is the agents to wake."""

    def announce_agent(self, agent: LightrunAgent) -> Iterable[Key]: ...

    def announce_namespace(self, namespace: Namespace) -> Iterable[Key]: ...

    def announce_workload(self, workload: CachedWorkload) -> Iterable[Key]: ...

    def announce_pod(self, pod: CachedPod) -> Iterable[Key]: ...


class Caches:
    def __init__(self, runtime: Runtime, settings: LightrunSettings) -> None:
        self.settings, self._client = settings, runtime.client
        self.audiences: dict[LightrunKind, Audience] = {}
        self._queues: dict[Resource, WorkQueue] = {}
        self._with_templates: set[WorkloadKey] = set()
        """Those that an agent has wanted. Their templates are kept even without a trace of one."""

        def watch_agents(resource: Resource) -> Informer[LightrunAgent]:
            return runtime.watch(
                Selection(resource), agent_of, self._agent_changed, self.wake, index=terms_of, optional=True
            )

        namespaces = runtime.watch(
            Selection(NAMESPACES, metadata_only=True), Namespace.of, self._namespace_changed, self.wake
        )
        self.namespaces = Namespaces(namespaces, settings.excluded_namespaces)
        own = {kind: watch_agents(kind.definition.resource) for kind in LIGHTRUN_KINDS}
        self._cluster = watch_agents(CLUSTER_AGENT.resource) if settings.has_cluster_agents(runtime) else None
        self.agents = {kind: Registry(kind, self.namespaces, own[kind], self._cluster) for kind in LIGHTRUN_KINDS}
        self.workloads = {
            name: runtime.watch(
                Selection(resource), self._keep, self._workload_changed, self.wake, index=CachedWorkload.index_terms
            )
            for name, resource in WORKLOADS.items()
        }
        self.pods = runtime.watch(
            Selection(PODS, fields=NOT_SUCCEEDED),
            CachedPod.of,
            self._pod_changed,
            self.wake,
            index=CachedPod.index_terms,
        )
        self._agents = [*own.values(), *([self._cluster] if self._cluster else [])]
        self.all: list[Informer[Any]] = [namespaces, *self._agents, *self.workloads.values(), self.pods]
        self.slots = Slots(settings.rollout_max_concurrent, self.slot_holders, self.wake)
        for cache in self.workloads.values():
            cache.on_change(self._release)

    def serve(self, resource: Resource, queue: WorkQueue) -> None:
        self._queues[resource] = queue

    def wake(self, agent: AgentKey) -> None:
        """While cluster agents are off, what they have left is removed like that of any agent that has gone."""
        cluster = None if agent.key.namespace else self._queues.get(CLUSTER_AGENT.resource)
        queue = self._queues.get(agent.kind.definition.resource) if cluster is None else cluster
        if queue is not None:
            queue.add(agent.key)

    def cluster_agents(self) -> list[LightrunAgent]:
        return self._cluster.values() if self._cluster else []

    def rollout_spec(self, agent: AgentKey) -> RolloutSpec:
        """One that has gone is removed at the default pace."""
        found = self.agents[agent.kind].get(agent.key)
        return found.rollout_spec if found else RolloutSpec()

    def workloads_in(self, namespace: str) -> list[CachedWorkload]:
        return [workload for cache in self.workloads.values() for workload in cache.lookup(namespace)]

    def fetch(self, workload: CachedWorkload) -> Obj | None:
        """The whole of it. Its template is kept from then on."""
        self._with_templates.add(workload.identity)
        return self._client.find(workload.resource, workload.key)

    def unreadable(self, namespace: str) -> list[str]:
        """Workloads that their cache has set aside, in one namespace or in all. Nothing is known of their agents."""
        return [
            WorkloadKey(kind, key).subject(is_cluster=not namespace)
            for kind, cache in self.workloads.items()
            for key in list(cache.set_aside)
            if namespace in ("", key.namespace)
        ]

    def slot_holders(self) -> dict[WorkloadKey, AgentKey]:
        """A slot is given back when the rollout is done or has timed out, or has failed and is left as it is."""
        holders, now = {}, utcnow()
        rolling = (each for cache in self.workloads.values() for each in cache.lookup(ROLLING))
        for workload in (view for each in rolling for view in each.views() if view.is_rolling):
            assert workload.step
            holder = AgentKey(workload.agent_kind, agent_key(workload.key.namespace, workload.step.agent))
            agent, spec = self.agents[holder.kind].get(holder.key), self.rollout_spec(holder)
            subject = workload.identity.subject(is_cluster=not holder.key.namespace)
            failed = agent and any(each.workload == subject for each in agent.status.rollout.failures)
            timed_out = abs(now - workload.step.started_at).total_seconds() >= spec.timeout_seconds
            if not timed_out and (spec.withdraw or not failed):
                holders[workload.identity] = holder
        for agent in (each for cache in self._agents for each in cache.lookup(Term("restarts"))):
            for restart in agent.status.rollout.restarts:
                age = abs(now - datetime.fromisoformat(restart.started_at)).total_seconds()
                if not restart.is_over and age < agent.rollout_spec.timeout_seconds:
                    holders[WorkloadKey.parse(restart.workload, agent.key.namespace)] = AgentKey(type(agent), agent.key)
        return holders

    def _keep(self, obj: Obj) -> CachedWorkload | None:
        is_wanted = WorkloadKey(obj["kind"], Key.of(obj)) in self._with_templates
        return CachedWorkload.of(LIGHTRUN_KINDS[0], obj, is_wanted=is_wanted)

    def _release(self, _key: Key, before: CachedWorkload | None, after: CachedWorkload | None) -> None:
        if _is_rolling(before) and not _is_rolling(after):
            self.slots.wake_next()
        if before and not after:
            self._with_templates.discard(before.identity)

    # Each of these gives the agents that a change concerns.

    def _agent_changed(self, agent: LightrunAgent) -> Iterator[AgentKey]:
        return (AgentKey(type(agent), key) for key in self.audiences[type(agent)].announce_agent(agent))

    def _namespace_changed(self, namespace: Namespace) -> Iterator[AgentKey]:
        for kind in self._kinds_in_use():
            yield from map(partial(AgentKey, kind), self.audiences[kind].announce_namespace(namespace))

    def _workload_changed(self, workload: CachedWorkload) -> Iterator[AgentKey]:
        for kind in self._kinds_in_use([trace.kind for trace in workload.traces]):
            yield from map(partial(AgentKey, kind), self.audiences[kind].announce_workload(workload.seen_by(kind)))

    def _pod_changed(self, pod: CachedPod) -> Iterator[AgentKey]:
        for kind in self._kinds_in_use([view.agent_kind for view in pod.views()]):
            yield from map(partial(AgentKey, kind), self.audiences[kind].announce_pod(pod.seen_by(kind)))

    def _kinds_in_use(self, known: Container[LightrunKind | None] = ()) -> list[LightrunKind]:
        """One without an agent, of which nothing has a trace either, costs nothing."""
        caches = self.all[1:]
        return [kind for kind in LIGHTRUN_KINDS if kind in known or any(cache.count(kind) for cache in caches)]


def _is_rolling(workload: CachedWorkload | None) -> bool:
    return workload is not None and any(view.is_rolling for view in workload.views())
