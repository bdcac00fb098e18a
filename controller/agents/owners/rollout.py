"""One pass over the owners of an agent's pods: keep it from pods that it harms, then restart the next ones."""

import time
from contextlib import suppress
from datetime import datetime
from functools import partial
from operator import attrgetter

from controller.agents import halting, writes
from controller.agents.blame import Rules
from controller.agents.nudger import SECONDS_PER_PASS
from controller.agents.owners import dry_runs, harm
from controller.agents.owners.findings import Findings
from controller.agents.owners.observer import OwnerObserver, OwnerRoster
from controller.agents.owners.pacing import Pacer
from controller.agents.owners.restarts import BUSY, RESTARTABLE
from controller.agents.owners.state import OwnerState
from controller.agents.pods import CachedPod
from controller.agents.precheck import LONGEST_RECHECK_SECONDS
from controller.agents.rollout import AgentRequest, drafted
from controller.agents.state import have_stayed_ready, names
from controller.agents.workloads import WorkloadKey
from controller.runtime.clock import Clock
from crds.rollout import Failure, RolloutSpec, RolloutStatus
from kube.client import Client
from kube.errors import Conflict
from kube.objects import Key, Reason, time_at
from webhook.injection import pods as pod_injection
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.select import agent_name

# For every replica of the webhook to learn of a failure, before a replacement is called for.
NEWS_SECONDS = 2


class OwnerPass:
    """`request` and `agent` are None once the agent has gone. Only its failing pods are still replaced."""

    def __init__(
        self,
        client: Client,
        owner_observer: OwnerObserver,
        key: Key,
        request: AgentRequest | None,
        agent: LightrunAgent | None,
        clock: Clock,
    ) -> None:
        self._client, self._owner_observer, self._fleet = client, owner_observer, owner_observer.fleet
        self._key, self._request, self.agent, self.name, self.clock = key, request, agent, agent_name(key), clock
        self._status = request.status.rollout if request else RolloutStatus()
        self.spec = agent.rollout_spec if agent else RolloutSpec()
        self.rules = Rules.of(self.spec, self._status, agent)
        self.roster = OwnerRoster()
        self.pacer: Pacer | None = None
        self.refusals: dict[str, Reason] = {}
        """By namespace."""
        self._deadline = time.monotonic() + SECONDS_PER_PASS

    @property
    def states(self) -> list[OwnerState]:
        return list(self.roster.states.values())

    @property
    def lacks_slot(self) -> bool:
        return self.pacer is not None and self.pacer.lacks_slot

    def run(self) -> None:
        self.roster = self._owner_observer.roster(self._key, self.agent, self._deadline)
        if not self.roster.is_complete:
            self.clock.recheck_in(0.1)
        if self._request:
            self._note_findings(self._request)
        if self.spec.withdraw:
            for state in self.states:
                if state.is_unwell and state.identity.kind in RESTARTABLE:
                    self._replace_failing(state)
        if self._request:
            self._pace(self._request)

    def hold(self, state: OwnerState) -> Reason | None:
        """Why an owner's new pods do not get the agent that they are meant to have."""
        agent = self.agent
        if agent is None or state.next_pod.agent != self.name:
            return None
        if state.identity.key.namespace in self.refusals:
            return self.refusals[state.identity.key.namespace]
        return pod_injection.HELD_BACK if state.subject in agent.held_back else agent.hold

    def waiting(self) -> list[OwnerState]:
        """Those whose pods a restart would bring into line."""
        return [state for state in self.states if state.stale and not self.hold(state)]

    def yet_to_restart(self) -> list[str]:
        """What an agent that is being deleted waits for."""
        if self.pacer is None or not self.pacer.is_on:
            return []
        is_over = {each.workload: each.is_over for each in self._status.restarts}
        deleted_at = time_at(self._request.obj, "metadata", "deletionTimestamp") if self._request else None
        is_overdue = deleted_at and self.clock.has_passed(self.spec.timeout_seconds, deleted_at)
        passing = (None,) if is_overdue else (None, BUSY)  # an owner may never finish its own rollout
        due = [
            state.subject
            for state in self.waiting()
            if state.identity.kind in RESTARTABLE and state.obstacle in passing and state.subject not in is_over
        ]
        return [*(subject for subject, over in is_over.items() if not over), *due]

    # Keeping the agent from pods that it harms

    def _note_findings(self, request: AgentRequest) -> None:
        status, before = self._status, self._status.model_copy()
        agent = self.agent
        is_active = agent and agent.pod_revision and agent.enabled and not (agent.deleting or agent.problem)
        if agent and is_active:
            Findings(self._fleet, request, agent, self.rules, self.clock).note(self.states)
            self._ask_namespaces(agent)
        halting.note_refusing_namespaces(status, list(self.refusals))
        if status != before:
            request.save_status()
            self.agent = drafted(request)

    def _ask_namespaces(self, agent: LightrunAgent) -> None:
        selected = {
            state.identity.key.namespace: state.selected[0]
            for state in self.states
            if state.next_pod.agent == self.name
        }
        for namespace in self._fleet.namespaces.open_to(agent):
            if time.monotonic() > self._deadline:
                self.clock.recheck_in(0.1)
                if pod_injection.namespace_subject(namespace) in agent.refused:
                    self.refusals[namespace] = pod_injection.REFUSED
                continue
            failed_creates = self._owner_observer.failed_creates_in(namespace)
            question = agent.pod_revision, namespace in selected, failed_creates
            find_out = partial(
                dry_runs.refusal_in, self._client, namespace, agent, selected.get(namespace), failed_creates
            )
            if refusal := self.roster.answers.ask(
                WorkloadKey("Namespace", Key("", namespace)), question, find_out, self.clock
            ):
                self.refusals[namespace] = refusal.reason
        self.clock.recheck_in(LONGEST_RECHECK_SECONDS)  # policies change unannounced

    def _replace_failing(self, state: OwnerState) -> None:
        """Nothing else would replace a pod that is stuck or crashes. It goes only if the next one will differ."""
        known = {each.workload: each for each in (*self._status.held_back, *self._status.failures)}
        failure = known.get(state.subject) or next(iter(self._status.failures), None)
        if failure and failure.time and not self.clock.has_passed(NEWS_SECONDS, datetime.fromisoformat(failure.time)):
            return
        next_revision = "" if self.hold(state) else state.next_pod.revision
        for pod in state.carrying:
            if not pod.was_admitted_with(next_revision) and self._is_failing(state, pod, known.get(state.subject)):
                with suppress(Conflict):  # it has been replaced already
                    if writes.delete(self._client, pod):
                        self._event("PodDeleted", f"pod {pod.key.name} of {state} kept failing with the agent")

    def _is_failing(self, state: OwnerState, pod: CachedPod, known: Failure | None) -> bool:
        if pod.is_ready or pod.is_finished:
            return False
        agent = self.agent
        lacks_secret = agent and (agent.lost_secret or pod.key.namespace in agent.blocked)
        # Without a spec, nothing says whether a pod that is there to be looked into may be deleted.
        is_blamed = agent and agent.spec and pod.is_crashing and (pod.is_looping or known)
        if (
            is_blamed
            or harm.stuck_installer(state, pod, self.clock)
            or (lacks_secret and harm.is_starving(pod, self.clock))
        ):
            return True
        return known is not None and known.reason == "PodsNotReady"

    # Restarting

    def _pace(self, request: AgentRequest) -> None:
        self.pacer = Pacer(self._client, self._fleet, self.roster, request, self.spec, self.clock)
        waiting = [state for state in self.waiting() if state.identity.kind in RESTARTABLE]
        is_proven = bool(self.agent and self.agent.pod_revision) and any(map(self._has_worked, self.states))
        if self.agent and is_proven:
            self._status.working_image = self.agent.image
        self.pacer.follow(self.hold, self.agent.pod_revision if self.agent else "", is_proven=is_proven)
        if not self._fleet.settings.pod_injection:
            waiting = [state for state in waiting if not state.next_pod.agent]
        if moved := self.pacer.advance(waiting, self._deadline, is_proven=is_proven):
            self._event("Restarted", f"restarted {names(sorted(moved, key=attrgetter('identity')))}")

    def _has_worked(self, state: OwnerState) -> bool:
        """A Job's pod may be ready before its JVM has started, so only an owner that keeps its pods counts."""
        is_current = state.next_pod.agent == self.name and not (state.stale or state.is_unwell)
        if not is_current or state.identity.kind not in RESTARTABLE or any(pod.crash for pod in state.carrying):
            return False
        return bool(state.carrying) and have_stayed_ready(state.carrying, self.spec.soak_seconds, self.clock)

    def _event(self, code: str, message: str, *, warning: bool = False) -> None:
        if self._request:
            self._request.event(code, message, warning=warning)
