"""One pass over an agent's workloads: look for harm, take back what does harm, then move the next ones on."""

import random
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from functools import partial

from prometheus_client import Counter

from controller.agents import blame, halting, writes
from controller.agents.blocking import blocking_pods
from controller.agents.nudger import Nudger
from controller.agents.observer import Observer
from controller.agents.pacing import Turn, is_unwell, next_turn, waits_for_another_kind
from controller.agents.roster import States
from controller.agents.state import WorkloadState, names
from controller.runtime.clock import Clock
from controller.runtime.request import Request
from crds.lightrun import AgentSpec, AgentStatus
from crds.rollout import Failure, RolloutSpec, RolloutStatus, Strategy
from kube.client import Client
from kube.errors import Conflict
from kube.objects import Key, Reason, timestamp
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.kinds import agent_of
from webhook.injection.select import agent_name
from webhook.injection.step import Nudge

AgentRequest = Request[AgentSpec, AgentStatus]

# For this long after a halt, the revision is also taken from workloads in which it has not run yet.
RECALL_SECONDS = 60

WITHDRAWALS = Counter("kubegraft_withdrawals_total", "Injections that were taken back, by reason.", ["reason"])
# Prometheus sees no increase in a series that begins at 1.
for _reason in blame.REASONS:
    WITHDRAWALS.labels(_reason)


class RolloutPass:
    """`request` and `agent` are None once the agent has gone. Its leftovers are removed at the default pace."""

    def __init__(
        self,
        client: Client,
        observer: Observer,
        key: Key,
        request: AgentRequest | None,
        agent: LightrunAgent | None,
        clock: Clock,
    ) -> None:
        self._client, self._fleet, self._key, self._request, self.clock = client, observer.fleet, key, request, clock
        self._status = request.status.rollout if request else RolloutStatus()
        self.agent, self._name = agent, agent_name(key)
        self.spec = self.agent.rollout_spec if self.agent else RolloutSpec(strategy="Paced")
        self.strategy: Strategy = self.spec.strategy or self._fleet.settings.rollout_strategy
        self._nudger = Nudger(client, observer, key, clock, is_cautious=self.strategy != "Immediate")
        self.rules = blame.Rules.of(self.spec, self._status, self.agent)
        self.lacks_slot = False

    @property
    def states(self) -> States:
        return self._nudger.states

    @property
    def unsettled(self) -> list[WorkloadState]:
        """The only ones that can be due a step, or in trouble."""
        return self._nudger.unsettled

    @property
    def is_unfinished(self) -> bool:
        return self._nudger.is_unfinished

    @property
    def waiting(self) -> list[WorkloadState]:
        """Those that this agent has yet to update or leave."""
        return [state for state in self.unsettled if state.is_outdated and self._is_ours_to_move(state)]

    @property
    def suspension(self) -> Reason | None:
        """Why no step is started, on purpose."""
        if self.spec.paused:
            return Reason("Paused", "spec.rollout.paused holds back")
        if self.strategy == "OnNextDeploy":
            return Reason("AwaitingDeploy", "with the strategy OnNextDeploy, these wait for their next deploy")
        return None

    def run(self, spare: Callable[[WorkloadState], bool] = lambda _: False) -> None:
        """`spare` names workloads that keep their injection for now."""
        halting.begin(self._status, self.agent.revision if self.agent else "")
        self._examine()
        if self._note_findings():
            self._examine()
        if self.spec.withdraw:
            self._withdraw_failing()
        self._advance([state for state in self.waiting if not (state.problem or spare(state))])
        self._clear_up()
        self._check_ahead()
        halting.note_refusals(self._status, self.unsettled)

    # Looking for harm

    def _examine(self) -> None:
        self._nudger.observe(self.agent)
        for state in self._carrying():
            state.failure = blame.blame(state, self.rules, self.clock)
            is_in_doubt = state.workload.may_lack_pods or state.may_lack_pull_secrets
            if not state.is_outdated and is_in_doubt and self._nudger.has_time(needed=False):
                self._nudger.check(state)
            # One pod was admitted beforehand, and would be again. Without a halt, the step would repeat for ever.
            if state.refusal and state.is_updating and not state.failure:
                state.failure = Failure(reason=state.refusal.reason.code, message=state.refusal.reason.message)
        for state in self.waiting:
            if str(state) in self._status.refused or self._fleet.answers.was_refused(state.identity):
                self._nudger.check(state)

    def _note_findings(self) -> bool:
        """Returns whether the agent has halted or resumed. The webhook must know before any workload goes back."""
        if not (self._request and self.agent and self.agent.spec):
            return False
        status, now, before = self._status, timestamp(self.clock.now), self._status.model_copy()
        current = [state for state in self.unsettled if state.has_current(self._name)]
        if status.working_image != self.agent.image and self._has_worked():
            status.working_image = self.agent.image
        halting.note_failures(status, current, now)
        halting.stand_in_for_status(status, self._request.old_status, self.unsettled, self._name)
        halting.note_refusals(status, self.unsettled)
        halting.judge_image(status, self.agent, self._fleet, now)
        if (status.failures, status.refused) != (before.failures, before.refused):
            self._request.save_status()
        if bool(self.agent.hold) == bool(status.failures):
            return False
        self.agent = drafted(self._request)
        return True

    def _has_worked(self) -> bool:
        running = self.states.where(lambda state: state.has_current(self._name) and state.pods)
        return any(not state.failure and state.is_stable(self.spec.soak_seconds, self.clock) for state in running)

    # Taking back

    def _withdraw_failing(self) -> None:
        recall = self._recall()
        for state in self._carrying():
            cause = None
            if state.failure:
                cause = Reason(state.failure.reason, state.failure.message)
            elif state.refusal and not state.is_outdated:
                cause = state.refusal.reason
            elif recall and state.has_current(self._name) and not state.is_serving:
                cause = recall
            if cause and self._nudger.has_time():
                self._withdraw(state, cause)

    def _recall(self) -> Reason | None:
        """Why a revision that has just failed, and has worked nowhere, should go before it fails again."""
        first = next(iter(self._status.failures), None)
        if not (first and first.workload and first.time):
            return None
        if self.clock.has_passed(RECALL_SECONDS, datetime.fromisoformat(first.time)) or self._has_worked():
            return None
        return Reason(first.reason, f"the same revision has failed in {first.workload}")

    def _withdraw(self, state: WorkloadState, cause: Reason) -> None:
        nudge = Nudge.WITHDRAW if state.agent else Nudge.UPDATE  # one that is to lose the agent needs no detour
        # Outside a step, ready pods may have run this injection for months. Restarting those is no emergency.
        needs_slot = state.workload.needs_slot and state.is_serving and state.step is None
        if self._in_slot(state, lambda: self._nudger.send(state, nudge), needed=needs_slot):
            WITHDRAWALS.labels(cause.code).inc()
            self._event(
                "Withdrawn", f"took the injection of {state} back ({cause.code}): {cause.message}", warning=True
            )

    # Moving on

    def _advance(self, waiting: list[WorkloadState]) -> None:
        moved = [state for state in waiting if state.breaks_pods and self._mend(state)]
        waiting = [state for state in waiting if not (state.breaks_pods or self._must_wait(state))]
        # In random order, so that a few that use up the time of every pass starve no others.
        random.shuffle(waiting)
        leaving = [state for state in waiting if not state.agent]
        moved += self._take(Turn([state for state in leaving if is_unwell(state)]))
        moved += self._take(self._turn([state for state in leaving if not is_unwell(state)], "Remove"))
        moved += self._take(self._turn([state for state in waiting if state.agent], "Update"))
        if injected := [state for state in moved if state.agent]:
            self._event("Injected", f"updated the pod template of {names(injected)}")
        if restored := [state for state in moved if not state.agent]:
            self._event("Restored", f"removed the agent from {names(restored)}")

    def _mend(self, state: WorkloadState) -> bool:
        """For a template whose pods cannot start. Returns whether the webhook has mended it, as on any write."""
        if self._nudger.send(state, Nudge.UPDATE):
            return True
        if self._nudger.take_out(state.identity):
            message = f"removed the agent from {state}, whose pods could not start while the webhook did not answer"
            self._event("Restored", message, warning=True)
        return False

    def _must_wait(self, state: WorkloadState) -> bool:
        if state.refusal or self.suspension:
            return True
        is_urgent = self.strategy == "Immediate" or (not state.agent and is_unwell(state))
        return waits_for_another_kind(state, self._fleet.caches, self.clock, is_urgent=is_urgent)

    def _turn(self, group: list[WorkloadState], action: str) -> Turn:
        if self.strategy == "Immediate" or not group:
            return Turn(group)
        change = action, self._name, self._status.revision if action == "Update" else ""
        gone_before = [
            state
            for state in self.unsettled
            if (step := state.step) and (step.action, step.agent, step.revision) == change
        ]
        return next_turn(group, gone_before, self.spec, self.clock)

    def _take(self, turn: Turn) -> list[WorkloadState]:
        moved: list[WorkloadState] = []
        for state in turn.workloads:
            if (turn.is_canary and (moved or self._nudger.has_met_conflict)) or not self._nudger.has_time():
                break
            nudge = Nudge.TRIAL if state.is_healthy(self.clock) else Nudge.UPDATE
            needs_slot = state.workload.needs_slot and self.strategy == "Paced"
            if self._in_slot(state, partial(self._update, state, nudge), needed=needs_slot):
                moved.append(state)
        return moved

    def _update(self, state: WorkloadState, nudge: Nudge) -> bool:
        return self._nudger.is_admissible(state) and self._nudger.send(state, nudge)

    def _in_slot(self, state: WorkloadState, write: Callable[[], bool], *, needed: bool) -> bool:
        if not needed:
            return write()
        if self.lacks_slot and not state.workload.is_rolling:
            return False
        with self._fleet.claim_slot(state.identity, self._key, self.spec.max_concurrent) as granted:
            self.lacks_slot |= not granted
            return granted and write()

    def _check_ahead(self) -> None:
        """Ask about those that are waiting, so that a deploy meanwhile does not take an agent that is refused."""
        for state in self.waiting:
            is_open = state.workload.makes_pods and not (state.refusal or state.problem)
            if is_open and not self._fleet.answers.has(state.identity, self._nudger.question(state)):
                if not self._nudger.has_time(needed=False):
                    break
                self._nudger.check(state)

    # Clearing up

    def _clear_up(self) -> None:
        for state in self.unsettled:
            if state.may_nudge or state.workload.has_our_partition or (self._request and not state.injection):
                self._unblock(state)
        is_removing = any(not state.agent for state in self.waiting)
        for state in self.unsettled:
            if state.is_untidy and self._is_ours_to_move(state) and self._nudger.has_time():
                self._nudger.tidy(state)
            elif self._is_step_over(state, is_removing) and self._nudger.has_time(needed=False):
                self._nudger.send(state, Nudge.FINISH)

    def _unblock(self, state: WorkloadState) -> None:
        workload, blocking = state.workload, blocking_pods(state, self.clock)
        pods = [pod for pod in blocking if pod.agent == self._name and self.spec.withdraw]
        if pods and workload.rollout and workload.rollout.recreates_old_pods:
            self._nudger.set_partition(state, present=True)  # the next pass deletes them
            return
        if (
            workload.has_our_partition
            and not state.old_pods
            and not (workload.rollout and workload.rollout.pending_pods())
        ):
            self._nudger.set_partition(state, present=False)
        for pod in pods:
            with suppress(Conflict):  # it has been replaced already
                if writes.delete(self._client, pod):
                    self._event("PodDeleted", f"{state} would have waited for its failing pod {pod.key.name} for ever")

    def _is_step_over(self, state: WorkloadState, is_removing: bool) -> bool:
        step, timeout = state.step, self.spec.timeout_seconds
        if step is None or step.agent != self._name:
            return False
        if step.action == "AwaitAgent":
            return self._request is not None
        has_timed_out = self.clock.has_passed(timeout, step.started_at)
        if step.action == "Remove":  # it shows those that are still waiting that they may follow
            return has_timed_out or not (state.workload.is_rolling or is_removing)
        if step.action == "Withdraw":
            is_kept_out = bool(self._status.failures or state.refusal) and bool(self.agent and not self.agent.deleting)
            return not is_kept_out and (has_timed_out or not (state.workload.is_rolling or state.old_pods))
        is_open = bool(state.pods) and blame.is_on_trial(state, timeout, self.clock)
        return has_timed_out and (not is_open or state.is_stable(self.spec.soak_seconds, self.clock))

    def _is_ours_to_move(self, state: WorkloadState) -> bool:
        return state.may_nudge and state.owner == self._name

    def _carrying(self) -> list[WorkloadState]:
        injected = (state for state in self.unsettled if state.may_nudge and state.injection)
        return [state for state in injected if state.workload.agent == self._name]

    def _event(self, code: str, message: str, *, warning: bool = False) -> None:
        if self._request:
            self._request.event(code, message, warning=warning)


def drafted(request: AgentRequest) -> LightrunAgent:
    """As the webhook will see it once the draft status is saved."""
    return agent_of(request.obj | {"status": request.status.as_stored()})
