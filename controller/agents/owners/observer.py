"""The owners that concern each agent, kept from pass to pass so that a pass costs what has changed."""

import threading
import time
from dataclasses import dataclass, field, replace
from itertools import takewhile

from controller.agents.fleet import Fleet
from controller.agents.observer import as_decided_from
from controller.agents.owners import failed_creates
from controller.agents.owners.failed_creates import FailedCreate
from controller.agents.owners.state import NextPod, OwnerState
from controller.agents.pods import CachedPod, PodTerm
from controller.agents.precheck import Answers
from controller.agents.workloads import WorkloadKey
from controller.runtime.runtime import Runtime
from kube.errors import NotFound
from kube.informer import Informer
from kube.objects import Key
from kube.resources import PODS
from webhook.injection.agents.base import Agent
from webhook.injection.choose import rank
from webhook.injection.decision import OPTED_OUT, not_enabled
from webhook.injection.labels import DISABLED, INJECTION_LABEL
from webhook.injection.pods import as_submitted, decide_pod, namespace_subject
from webhook.injection.reasons import Code
from webhook.injection.select import CLUSTER_PREFIX, agent_name


@dataclass
class OwnerRoster:
    states: dict[WorkloadKey, OwnerState] = field(default_factory=dict)
    marked: set[WorkloadKey] = field(default_factory=set)
    basis: object = None
    is_complete: bool = True
    answers: Answers = field(default_factory=Answers)
    """Whether each namespace admits pods with the agent."""
    sent: set[tuple[str, str]] = field(default_factory=set)
    """The recorded restarts that are known to have reached their owners, by subject and time."""


class _OutOfTime(Exception):
    pass


class OwnerObserver:
    def __init__(self, fleet: Fleet, runtime: Runtime) -> None:
        self.fleet, self._client = fleet, runtime.client
        self._rosters: dict[Key, OwnerRoster] = {}
        self._lock = threading.Lock()
        fleet.on_pod_change(self._mark)
        self._failed_creates: Informer[FailedCreate] | None = None
        if fleet.settings.pod_injection:
            self._failed_creates = runtime.watch(
                failed_creates.FAILED_CREATE,
                FailedCreate.of,
                self._concerned_by,
                fleet.wake,
                index=FailedCreate.index_terms,
            )

    def failed_creates_in(self, namespace: str) -> list[FailedCreate]:
        return failed_creates.latest(self._failed_creates, namespace) if self._failed_creates else []

    def roster(self, key: Key, agent: Agent | None, deadline: float) -> OwnerRoster:
        """`agent` is as this pass sees it. The deadline is monotonic."""
        fleet, admitted = self.fleet, PodTerm("admitted with", key, self.fleet.kind)
        selects_pods = agent is not None and agent.selects_pods
        if not selects_pods and not fleet.caches.pods.count(admitted):
            self._rosters.pop(key, None)
            return OwnerRoster()
        # It is listed before anything is read, so that no change falls in between.
        roster = self._rosters.setdefault(key, OwnerRoster())
        agent = agent and replace(agent, hold=None, refused=frozenset(), held_back=frozenset())
        reached = fleet.namespaces.reached_by(agent) if agent and selects_pods else []
        rivals = {
            each.key: as_decided_from(each) for each in fleet.agents.for_pods_in(key.namespace) if each.key != key
        }
        basis = as_decided_from(agent), rivals, {name: fleet.namespaces.labels(name) for name in reached}
        with self._lock:
            due, roster.marked = roster.marked, set()
        if basis != roster.basis:
            namespaces, pods = set(reached), fleet.caches.pods
            due |= {pod.workload for pod in pods.values() if pod.key.namespace in namespaces}
            due |= {pod.workload for pod in pods.lookup(admitted)} | roster.states.keys()
            roster.basis = basis
        try:
            for identity in sorted(due):
                if self._update(roster, identity, agent_name(key), agent, deadline):
                    due.remove(identity)
        finally:
            with self._lock:
                roster.marked |= due
        roster.is_complete = not due
        return roster

    def _concerned_by(self, failed: FailedCreate) -> list[Key]:
        return [agent.key for agent in self.fleet.agents.for_pods_in(failed.controller.key.namespace)]

    def _mark(self, owner: WorkloadKey, agents: set[Key]) -> None:
        with self._lock:
            for key, roster in list(self._rosters.items()):
                if key in agents or owner in roster.states:
                    roster.marked.add(owner)

    def _update(
        self, roster: OwnerRoster, identity: WorkloadKey, name: str, agent: Agent | None, deadline: float
    ) -> bool:
        try:
            state = self._state_of(identity, name, agent, roster.states.get(identity), deadline)
        except NotFound:
            return True  # the pod's deletion will mark its owner again
        except _OutOfTime:
            roster.states.pop(identity, None)
            return False
        if state:
            roster.states[identity] = state
        else:
            roster.states.pop(identity, None)
        return True

    def _state_of(
        self, identity: WorkloadKey, name: str, agent: Agent | None, last: OwnerState | None, deadline: float
    ) -> OwnerState | None:
        pods = self.fleet.pods_of(identity)
        alike = {pod.labels_json: pod for pod in pods}
        rivals = {
            labels: sorted((each for each in self.fleet.agents_for_pod(pod, agent) if not each.deleting), key=rank)
            for labels, pod in alike.items()
        }
        selected = [
            pod for pod in pods if not pod.is_finished and any(each is agent for each in rivals[pod.labels_json])
        ]
        revision = agent.pod_revision if agent else ""
        given = [pod for pod in pods if _was_given(pod, name)]
        if not selected and not given:
            return None

        ahead = {labels: _ahead_of(name, ranked) for labels, ranked in rivals.items()}
        next_pod, question, others = NextPod(), None, set()
        if selected:
            # An owner's pods may differ in their labels. Those to which this agent has the best claim stand for it.
            sample = max(selected, key=lambda pod: (-len(ahead[pod.labels_json]), pod.created, pod.key))
            others = {
                pod.key for pod in selected if _is_a_rivals(pod, ahead[pod.labels_json], ahead[sample.labels_json])
            }
            ranked = rivals[sample.labels_json]
            is_enabled = self.fleet.namespaces.is_enabled(identity.key.namespace)
            question = (
                sample.labels_json,
                sample.agent,
                sample.revision,
                is_enabled,
                [_inputs_from(each, identity) for each in ranked],
            )
            if last and last.question == question:
                next_pod = last.next_pod
            else:
                next_pod = self._next_pod(sample, name, ranked, deadline, is_enabled=is_enabled)

        if next_pod.agent == name:
            carrying = [pod for pod in pods if _was_given(pod, name) or pod.revision == revision]
            stale = [pod for pod in selected if pod.revision != revision and not pod.agent and pod.key not in others]
        else:
            # While the agent itself has a problem, what runs is left alone.
            is_leaving = not next_pod.agent and (
                agent is None or agent.deleting or not (agent.enabled and agent.problem)
            )
            carrying = given
            stale = [pod for pod in selected if _was_given(pod, name)] if is_leaving else []
        # Of those that it selects no longer, one that another agent selects is that agent's to replace.
        if agent is None or agent.selector:
            stale += [pod for pod in given if not pod.is_finished and not rivals[pod.labels_json]]
        return OwnerState(
            identity=identity,
            subject=identity.subject(is_cluster=name.startswith(CLUSTER_PREFIX)),
            pods=pods,
            selected=selected,
            carrying=carrying,
            stale=stale,
            next_pod=next_pod,
            question=question,
            is_unwell=not all(pod.is_running_well for pod in carrying),
        )

    def _next_pod(
        self, sample: CachedPod, name: str, ranked: list[Agent], deadline: float, *, is_enabled: bool
    ) -> NextPod:
        """The newest pod stands for the next. It is read only if what is cached of it leaves the answer open."""
        if not is_enabled:
            return NextPod(skip=not_enabled(sample.key.namespace))
        if sample.labels().get(INJECTION_LABEL) == DISABLED:
            return NextPod(skip=OPTED_OUT)
        if sample.agent:
            return NextPod(skip=Code.CLAIMED.because(f"its pods have agent {sample.agent} from their template"))
        first = ranked[0]
        if first.name == name and first.enabled and not first.problem and sample.revision == first.pod_revision:
            return NextPod(name, sample.revision)

        if time.monotonic() > deadline:
            raise _OutOfTime
        pod, kind = self._client.get(PODS, sample.key), self.fleet.kind
        choice = decide_pod(as_submitted(pod, kind), ranked, [kind]).choices[kind]
        revision = next((each.pod_revision for each in ranked if each.name == choice.agent), "")
        if choice.agent == name:
            return NextPod(name, revision, remarks=choice.remarks)
        unknown = Code.AGENT_ALREADY_LOADED.because("its pods have parts of an injection from elsewhere")
        return NextPod(choice.agent, revision, choice.skips.get(name, unknown))


def _was_given(pod: CachedPod, agent: str) -> bool:
    return pod.admitted is not None and pod.admitted.agent == agent


def _ahead_of(name: str, ranked: list[Agent]) -> list[Agent]:
    return [each for each in takewhile(lambda each: each.name != name, ranked) if each.enabled]


def _is_a_rivals(pod: CachedPod, ahead: list[Agent], giving_way: list[Agent]) -> bool:
    """A rival that gives way only because it is in trouble keeps the pods that it has."""
    passed = {each.name for each in giving_way}
    return any(
        each.name not in passed or (_was_given(pod, each.name) and any(_holds(each, pod.workload))) for each in ahead
    )


def _inputs_from(agent: Agent, owner: WorkloadKey) -> object:
    """All about an agent that bears on one owner's next pod."""
    return agent.name, agent.pod_revision, agent.enabled, _holds(agent, owner)


def _holds(agent: Agent, owner: WorkloadKey) -> tuple[object, ...]:
    namespace = owner.key.namespace
    is_kept_out = (
        owner.subject(is_cluster=agent.is_cluster) in agent.held_back or namespace_subject(namespace) in agent.refused
    )
    return agent.problem, agent.hold, agent.blocked.get(namespace), agent.is_unchecked, is_kept_out
