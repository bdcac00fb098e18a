"""From the state of each owner to an agent's counts, its list of workloads, and its two conditions."""

from heapq import nsmallest
from operator import attrgetter

from controller.agents import blame
from controller.agents.halting import halt_message
from controller.agents.nudger import NOT_APPLIED
from controller.agents.owners.pacing import IN_VAIN
from controller.agents.owners.restarts import RESTARTABLE
from controller.agents.owners.rollout import OwnerPass
from controller.agents.owners.state import OwnerState
from controller.agents.state import names
from controller.agents.summary import APPLICATION_FAILING, MAX_REPORTED, not_applied, passed_over, report_on, with_logs
from crds.lightrun import AgentStatus, WorkloadReport
from crds.outcome import Outcome, Ready, Stalled, Waiting
from kube.objects import Reason
from webhook.injection.reasons import DELIBERATE_SKIPS, Code

_IDENTITY = attrgetter("identity")


class OwnerSummary:
    def __init__(self, owners: OwnerPass, status: AgentStatus) -> None:
        assert owners.agent
        self._owners, self._status, self._agent, self._name = owners, status, owners.agent, owners.name
        self._states = sorted(owners.states, key=_IDENTITY)
        self._wanted = [state for state in self._states if state.selected]
        self._ours = [state for state in self._wanted if state.next_pod.agent == self._name]
        self._waiting = sorted(owners.waiting(), key=_IDENTITY)
        self._held_back = {each.workload: each for each in status.rollout.held_back}
        self._restarts = {each.workload: each for each in status.rollout.restarts}

    def count(self) -> None:
        status = self._status
        failed = {*self._held_back, *(each.workload for each in status.rollout.failures)}
        status.matched = len(self._wanted)
        status.injected = sum(map(self._carries, self._wanted))
        status.updated = sum(self._carries(state) and not state.stale for state in self._ours)
        status.waiting = sum(bool(state.stale) and state.subject not in failed for state in self._states)
        status.withdrawn = sum(state.subject in failed for state in self._states)

    def reports(self) -> list[WorkloadReport]:
        notable = (
            each for each in self._states if each.stale or each.is_unwell or each.next_pod.skip or each.next_pod.remarks
        )
        leading = nsmallest(2 * MAX_REPORTED, notable, key=lambda each: not (each.is_unwell or self._owners.hold(each)))
        return [
            report_on(state.identity, self._agent, reason, injected=self._carries(state))
            for state in leading
            for reason in self._reasons(state)
        ]

    def unfinished(self) -> Outcome | None:
        if not self._owners.roster.is_complete:
            return Waiting("Updating", "still looking at the pods")
        stuck = next((state for state in self._waiting if state.obstacle == NOT_APPLIED), None)
        return not_applied(str(stuck)) if stuck else None

    def opted_out(self) -> Outcome | None:
        return None  # the next pod may not have opted out

    def conclusion(self) -> Outcome:
        """Running pods that lack the agent leave it Ready, since every new pod gets it."""
        if failures := self._status.rollout.failures:
            return Stalled(failures[0].reason, halt_message(failures[0], self._agent))
        for namespace, refusal in self._owners.refusals.items():
            return Stalled(refusal.code, f"no pod in {namespace} gets the agent, since {refusal.message}")
        harmless = (*DELIBERATE_SKIPS, *passed_over(self._agent))
        for state in self._wanted:
            skip = state.next_pod.skip
            if trouble := self._trouble(state) or (skip if skip and skip.code not in harmless else None):
                return Stalled(trouble.code, f"{state}: {trouble.message}")
        if not self._wanted:
            return Ready("AwaitingPods", "no pod matches spec.podSelector at present; new ones get the agent")
        return Ready(
            Code.INJECTED.value,
            f"new pods get the agent; {self._status.injected} of {len(self._wanted)} owners have it",
        )

    def pending(self) -> Reason | None:
        """What keeps RolledOut from being true."""
        if not self._owners.roster.is_complete:
            return Reason("Updating", "still looking at the pods")
        if rolling := [subject for subject, restart in self._restarts.items() if not restart.is_over]:
            return Reason("Progressing", f"restarting: {names(rolling)}")
        if not self._waiting:
            return None
        due = self._owners.yet_to_restart()
        if due and self._owners.spec.paused:
            return Reason("Paused", f"spec.rollout.paused holds back: {names(due)}")
        if due:
            return Reason(
                "Progressing", f"waiting for {'a slot' if self._owners.lacks_slot else 'its turn'}: {names(due)}"
            )
        return Reason("AwaitingRestart", f"these keep their pods until something replaces them: {names(self._waiting)}")

    def _carries(self, state: OwnerState) -> bool:
        is_ours = state.next_pod.agent in ("", self._name)
        return is_ours and any(not pod.is_finished for pod in state.carrying)

    def _reasons(self, state: OwnerState) -> list[Reason]:
        if first := self._trouble(state) or self._owners.hold(state) or state.next_pod.skip:
            return [first]
        return [*([self._staleness(state)] if state.stale else []), *state.next_pod.remarks]

    def _staleness(self, state: OwnerState) -> Reason:
        old, restart = sum(pod.admitted is not None for pod in state.stale), self._restarts.get(state.subject)
        counts = {"lack the agent": len(state.stale) - old, "have an old one": old}
        if state.next_pod.agent != self._name:
            counts = {"still have the agent": len(state.stale)}
        found = ", and ".join(
            f"{count} of {len(state.live_pods)} pods {what}" for what, count in counts.items() if count
        )
        if obstacle := IN_VAIN if restart and restart.is_over else state.obstacle:
            return Reason(obstacle.code, f"{found}; {obstacle.message}")
        if state.identity.kind not in RESTARTABLE:
            return Reason("AwaitingRestart", f"{found}; kubegraft never restarts this kind of owner")
        if self._owners.pacer and self._owners.pacer.is_on:
            return Reason(
                "RolloutPending", f"{found}; it {'is being' if restart else 'waits for its turn to be'} restarted"
            )
        return Reason("AwaitingRestart", f"{found}; restart it, or set spec.rollout.restartPods")

    def _trouble(self, state: OwnerState) -> Reason | None:
        is_ours = state.next_pod.agent == self._name or not state.selected  # a Job has no pod between its tries
        if is_ours and (failure := self._held_back.get(state.subject)):
            retry = self._agent.retry_command(self._agent.key, is_cluster=self._agent.is_cluster)
            cure = f"correct the spec, or run: {retry}"
            return Code.HELD_BACK.because(f"{failure.message}, so its new pods come without the agent; {cure}")
        if not state.is_unwell:
            return None
        namespace, clock = state.identity.key.namespace, self._owners.clock
        for pod in state.carrying:
            if pod.is_finished:
                continue
            if failure := blame.installer_failure(pod, clock):
                return Reason(failure.reason, with_logs(failure, namespace))
            if pod.crash and pod.is_crashing:
                return Reason(APPLICATION_FAILING, with_logs(pod.crash, namespace))
            is_starting = pod.started and not pod.is_ready and state.identity.kind in RESTARTABLE
            if is_starting and clock.has_passed(self._owners.spec.timeout_seconds, pod.since):
                return Reason(APPLICATION_FAILING, f"pod {pod.key.name} does not become ready")
        return None
