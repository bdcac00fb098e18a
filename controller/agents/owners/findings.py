"""Writing down in status which owners the agent has harmed. The webhook goes by that."""

from collections.abc import Iterable
from datetime import datetime

from controller.agents import halting
from controller.agents.blame import Rules
from controller.agents.fleet import Fleet
from controller.agents.owners import harm
from controller.agents.owners.harm import Harm
from controller.agents.owners.state import OwnerState
from controller.agents.rollout import WITHDRAWALS, AgentRequest
from controller.agents.workloads import WorkloadKey
from controller.runtime.clock import Clock
from crds.rollout import Failure, Restart
from kube.objects import timestamp
from webhook.injection.agents.base import Agent

MAX_HELD_BACK = 100


class Findings:
    def __init__(self, fleet: Fleet, request: AgentRequest, agent: Agent, rules: Rules, clock: Clock) -> None:
        self._fleet, self._request, self._agent, self._rules, self._clock = fleet, request, agent, rules, clock
        self._status = request.status.rollout

    def note(self, states: Iterable[OwnerState]) -> None:
        agent = self._agent
        self._status.held_back = [each for each in self._status.held_back if not self._has_gone(each)]
        restarts = {each.workload: each for each in self._status.restarts if not each.is_over}
        for state in states:
            if not state.is_unwell or state.subject in agent.held_back:
                continue
            found = harm.harm(state, agent.pod_revision, restarts.get(state.subject), self._rules, self._clock)
            if found and (found.halts or self._make_room(state)):
                self._record(state.subject, found)
        for restart in filter(self._has_left_no_pod, restarts.values()):
            self._record(restart.workload, harm.without_pods(self._rules))

    def _record(self, subject: str, found: Harm) -> None:
        status, failure, now = self._status, found.failure, timestamp(self._clock.now)
        if any(each.workload == subject for each in status.failures):
            return
        if not found.halts and len(status.held_back) < MAX_HELD_BACK:
            status.held_back = halting.with_failure(status.held_back, failure, subject, now)
        elif len(status.failures) < halting.MAX_FAILURES:
            status.failures = halting.with_failure(status.failures, failure, subject, now)
        else:
            return
        WITHDRAWALS.labels(failure.reason).inc()
        message = f"new pods of {subject} come without the agent ({failure.reason}): {failure.message}"
        self._request.event("Withdrawn", message, warning=True)

    def _make_room(self, state: OwnerState) -> bool:
        """Jobs come and go, so in a full list the oldest owner without a live pod gives way.

        Returns False if the evidence is older still, and not worth recording.
        """
        held_back = self._status.held_back
        if len(held_back) < MAX_HELD_BACK:
            return True
        idle = next((each for each in held_back if not self._has_live_pods(each.workload)), None)
        if idle and timestamp(max(pod.created for pod in state.carrying)) <= (idle.time or ""):
            return False
        self._status.held_back = [each for each in held_back if each is not idle]
        return True

    def _has_gone(self, failure: Failure) -> bool:
        """A workload that has no pod at present, such as a CronJob, may have some later."""
        identity = self._identity(failure.workload)
        if self._fleet.pods_of(identity) or self._fleet.workload(identity) or failure.time is None:
            return False
        return self._has_timed_out(failure.time)

    def _has_left_no_pod(self, restart: Restart) -> bool:
        workload = self._fleet.workload(self._identity(restart.workload))
        if not (workload and workload.rollout and workload.rollout.desired) or self._has_live_pods(restart.workload):
            return False
        is_trial = restart.was_healthy and restart.to == self._agent.pod_revision
        return is_trial and self._has_timed_out(restart.started_at)

    def _has_timed_out(self, since: str) -> bool:
        return self._clock.has_passed(self._rules.timeout, datetime.fromisoformat(since))

    def _has_live_pods(self, subject: str) -> bool:
        return any(not pod.is_finished for pod in self._fleet.pods_of(self._identity(subject)))

    def _identity(self, subject: str) -> WorkloadKey:
        return WorkloadKey.parse(subject, self._agent.key.namespace)
