"""From the state of each workload to an agent's status."""

from collections.abc import Iterator

from controller.agents import blame
from controller.agents.credentials import wait_before_rotation
from controller.agents.nudger import NOT_APPLIED
from controller.agents.rollout import RolloutPass
from controller.agents.state import WorkloadState, have_stayed_ready, names
from crds.lightrun import AgentStatus, WorkloadReport
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from crds.rollout import ROLLED_OUT, Failure
from kube.duration import spelt
from kube.objects import Reason
from kube.text import shorten
from webhook.injection.reasons import DELIBERATE_SKIPS, Code

MAX_REPORTED = 50
MAX_MESSAGE = 1024
# The webhook's cache may trail ours by a moment. Four retries take about a second and a half.
QUIET_FAILURES = 4
APPLICATION_FAILING = "ApplicationFailing"


def not_applied(workload: str, problem: Reason = NOT_APPLIED) -> Outcome:
    return Retrying(problem.code, f"{workload}: {problem.message}", quiet_failures=QUIET_FAILURES)


def unfinished(rollout: RolloutPass) -> Outcome | None:
    """Why the pass has not done all that was due, if it has not."""
    for state in rollout.states:
        if state.problem:
            return not_applied(str(state), state.problem)
    if rollout.is_unfinished:
        return Waiting("Updating", f"still to update: {names(rollout.waiting) or 'the record of a step'}")
    return None


class Summary:
    def __init__(self, rollout: RolloutPass, status: AgentStatus) -> None:
        assert rollout.agent
        self._rollout, self._status, self._clock = rollout, status, rollout.clock
        self._agent, self._name, self._states = rollout.agent, rollout.agent.name, rollout.states
        self._wanted = [state for state in self._states if state.agent == self._name or self._name in state.skips]
        self._opted_out = {str(state) for state in self._wanted if self._skip(state) == Code.OPTED_OUT}

    def count(self) -> None:
        status = self._status
        reports = [
            WorkloadReport(
                kind=state.workload.kind,
                name=state.workload.key.name,
                injected=self._carries(state),
                reason=reason.code,
                message=shorten(reason.message, MAX_MESSAGE),
            )
            for state in self._states
            for reason in self._reasons(state)
        ]
        reports.sort(key=lambda report: (report.reason == Code.HALTED, report.injected))
        status.workloads = reports[:MAX_REPORTED]
        status.matched = len(self._wanted)
        status.injected = sum(map(self._carries, self._wanted))
        status.updated = sum(state.has_current(self._name) for state in self._wanted)
        status.withdrawn = sum(map(self._is_withdrawn, self._states))
        behind = (state for state in self._states if self._is_behind(state) or self._skip(state) == Code.HALTED)
        status.waiting = sum(not self._is_withdrawn(state) for state in behind)

    def opted_out(self) -> Outcome | None:
        """Nothing that is wrong with an agent matters while no workload takes it."""
        if self._opted_out and all(self._skip(state) in DELIBERATE_SKIPS for state in self._wanted):
            return Ready(Code.OPTED_OUT.value, f"switched off by a label on {names(sorted(self._opted_out))}")
        return None

    def conclusion(self) -> Outcome:
        """Whether an agent that is switched on, and has its Secret, does what it was asked to."""
        for failure in self._status.rollout.failures:
            if self._still_matters(failure):
                return Stalled(failure.reason, self._halt_message(failure))
        for state in self._states:
            if trouble := self._trouble(state):
                return Stalled(trouble.code, f"{state}: {trouble.message}")
        if not self._wanted:
            named = self._agent.selector.named if self._agent.selector else None
            missing = f"{'/'.join(named)} does not exist" if named else "no workload matches spec.workloadSelector"
            return Stalled("WorkloadNotFound", f"{missing}; the agent takes effect when one is created")
        skipped = [state for state in self._wanted if self._skip(state) not in ("", Code.HALTED)]
        faults = [state for state in skipped if self._skip(state) not in DELIBERATE_SKIPS]
        if not faults and len(skipped) == len(self._wanted) and (leaving := list(filter(self._is_behind, skipped))):
            return Waiting("Updating", f"another agent is taking over {names(leaving)}")
        if faults or len(skipped) == len(self._wanted):
            first = (faults or skipped)[0]
            others = f" (and {len(skipped) - 1} more; see status.workloads)" if len(skipped) > 1 else ""
            return Stalled(self._skip(first), f"{first}: {first.skips[self._name].message}{others}")
        bare = [state for state in self._wanted if state.agent == self._name and not self._carries(state)]
        hold = self._rollout.hold
        if bare and not hold:
            return Waiting("Updating", f"still to inject: {names(bare)}")
        injected = list(filter(self._carries, self._wanted))
        counts = f"{len(injected)} of {len(self._wanted)} injected"
        if injected:
            return Ready(Code.INJECTED.value, f"{counts}: {names(injected)}")
        return Ready(hold.code if hold else Code.OPTED_OUT.value, counts)

    def report_progress(self, outcome: Outcome, generation: int) -> None:
        """Set the RolledOut condition."""
        if pending := self._pending(outcome):
            self._status.set_condition(ROLLED_OUT, "False", *pending, generation)
        elif self._status.injected:
            self._status.set_condition(ROLLED_OUT, "True", "Complete", "every pod has the current revision", generation)
        else:
            self._status.set_condition(ROLLED_OUT, "True", "Removed", "no pod has the agent", generation)

    def _pending(self, outcome: Outcome) -> Reason | None:
        failures, behind = self._status.rollout.failures, list(filter(self._is_behind, self._states))
        is_on = any(self._skip(state) in ("", Code.HALTED) for state in self._wanted)
        if failures and is_on:
            return Code.HALTED.because(self._halt_message(failures[0]))
        if outcome.status == "False" and outcome.code != APPLICATION_FAILING:
            return Reason(outcome.code, outcome.message)
        if refused := next((state for state in behind if state.refusal), None):
            assert refused.refusal
            return Code.PODS_REFUSED.because(f"{refused}: {refused.refusal.reason.message}")
        if behind and (hold := self._rollout.hold):
            return Reason(hold.code, f"{hold.message}: {names(behind)}")
        if rolling := list(filter(self._is_rolling, self._states)):
            others = f"; waiting: {names(behind)}" if behind else ""
            return Reason("Progressing", f"rolling: {names(rolling)}{others}")
        if behind and self._rollout.is_unfinished:
            return Reason("Updating", f"still to update: {names(behind)}")
        if behind:
            return Reason(
                "Progressing", f"waiting for {'a slot' if self._rollout.lacks_slot else 'its turn'}: {names(behind)}"
            )
        for state in self._states:
            if stale := self._stale_pods(state):
                return Reason(stale.code, f"{state}: {stale.message}")
        if (credentials := self._status.credentials) and credentials.latest and is_on:
            wait = spelt(wait_before_rotation(credentials) or 1)
            return Reason(
                "SecretUnsettled", f"the Secret keeps changing; it is rolled out once it has been still for {wait}"
            )
        return None

    def _halt_message(self, failure: Failure) -> str:
        assert self._agent.hold
        subject = f"{failure.workload}: " if failure.workload else ""
        return f"{subject}{failure.message}. The rollout has halted: {self._agent.hold.message}"

    def _still_matters(self, failure: Failure) -> bool:
        """Opting the failed workload out must let a hotfix ship. Other agents' failures matter if something waits."""
        if failure.workload:
            return failure.workload not in self._opted_out
        return any(self._skip(state) == Code.HALTED for state in self._wanted)

    def _reasons(self, state: WorkloadState) -> Iterator[Reason]:
        failure = next((each for each in self._status.rollout.failures if each.workload == str(state)), None)
        if problem := state.problem or self._trouble(state):
            yield problem
        elif failure and self._is_withdrawn(state):
            yield Reason("Withdrawn", f"{failure.reason}: {failure.message}")
        elif state.refusal:
            yield state.refusal.reason
        elif self._name in state.skips:
            yield state.skips[self._name]
        elif state.agent == self._name:
            yield from state.remarks
        if not (state.workload.rollout and state.workload.rollout.replaces_pods) and (stale := self._stale_pods(state)):
            yield stale

    def _trouble(self, state: WorkloadState) -> Reason | None:
        """What keeps its pods from being created or from running, whether or not that can be blamed on the agent."""
        if str(state) in self._opted_out:
            return None
        # Where the agent is not the cause, a workload that has an earlier revision only waits for its next deploy.
        is_overdue = state.agent == self._name and not self._carries(state) and not self._rollout.hold
        if state.refusal and state.owner == self._name and (state.refusal.is_agents_fault or is_overdue):
            return state.refusal.reason
        if state.failure:
            return Reason(state.failure.reason, state.failure.message)
        pods = [pod for pod in state.new_pods if pod.agent == self._name]
        for pod in pods:
            failure = blame.installer_failure(pod, self._clock)
            if failure and not blame.is_history(pod, self._rollout.rules, self._clock):
                return Reason(failure.reason, failure.message)
        unproven = "nothing shows that the agent is the cause, so it stays; opt the workload out to rule it out"
        for pod in pods:
            if pod.crash and pod.is_crashing:
                return Reason(APPLICATION_FAILING, f"{pod.crash.message}. {unproven}")
            is_starting = pod.started and not pod.is_ready and not pod.is_finished and state.workload.rollout
            if is_starting and self._clock.has_passed(self._rollout.spec.timeout_seconds, pod.since):
                return Reason(APPLICATION_FAILING, f"pod {pod.key.name} does not become ready; {unproven}")
        return None

    def _stale_pods(self, state: WorkloadState) -> Reason | None:
        stale = [pod.key.name for pod in state.old_pods if self._name in (pod.agent, state.agent)]
        if not stale or state.is_outdated:
            return None
        what = "lack the current revision" if state.agent == self._name else "still have the agent"
        return Reason("RolloutPending", f"these pods {what}: {names(stale)}")

    def _is_rolling(self, state: WorkloadState) -> bool:
        """Until the new pods have shown that they last."""
        step, spec = state.step, self._rollout.spec
        if step is None or step.agent != self._name or not step.ready_before or not state.workload.rollout:
            return False
        if self._clock.has_passed(spec.timeout_seconds, step.started_at):
            return False
        soak = spec.soak_seconds if step.action == "Update" else 0
        return state.workload.is_rolling or not any(
            have_stayed_ready([pod], soak, self._clock) for pod in state.new_pods
        )

    def _is_behind(self, state: WorkloadState) -> bool:
        return state.is_outdated and self._name in (state.agent, state.workload.agent)

    def _is_withdrawn(self, state: WorkloadState) -> bool:
        is_kept_out = self._skip(state) == Code.HALTED or state.refusal is not None
        return is_kept_out and state.is_withdrawn_from(self._name)

    def _carries(self, state: WorkloadState) -> bool:
        return state.is_whole and state.workload.agent == state.agent == self._name

    def _skip(self, state: WorkloadState) -> str:
        return state.skips[self._name].code if self._name in state.skips else ""
