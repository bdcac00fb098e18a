"""From the state of each workload to an agent's counts, its list of workloads, and the outcome that gives Ready."""

from collections.abc import Iterator

from controller.agents import blame
from controller.agents.halting import MAX_MESSAGE, halt_message
from controller.agents.nudger import NOT_APPLIED
from controller.agents.rollout import RolloutPass
from controller.agents.roster import States
from controller.agents.state import WorkloadState, names
from controller.agents.workloads import WorkloadKey
from crds.lightrun import AgentStatus, WorkloadReport
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from crds.rollout import Failure
from kube.objects import Reason
from kube.text import shorten
from webhook.injection.agents.base import Agent
from webhook.injection.reasons import DELIBERATE_SKIPS, Code

MAX_REPORTED = 50
# The webhook's cache may trail ours by a moment. Four retries take about a second and a half.
QUIET_FAILURES = 4
APPLICATION_FAILING = "ApplicationFailing"


def not_applied(workload: str, problem: Reason = NOT_APPLIED) -> Outcome:
    return Retrying(problem.code, f"{workload}: {problem.message}", quiet_failures=QUIET_FAILURES)


def unfinished(rollout: RolloutPass) -> Outcome | None:
    """Why the pass has not done all that was due, if it has not."""
    for state in rollout.unsettled:
        if state.problem:
            return not_applied(str(state), state.problem)
    if rollout.is_unfinished:
        return Waiting("Updating", f"still to update: {names(rollout.waiting) or 'the record of a step'}")
    return None


def passed_over(agent: Agent) -> tuple[str, ...]:
    """What a selector is bound to meet. Such a workload is listed, and leaves the agent Ready if another has it."""
    is_named = agent.selector is not None and agent.selector.named is not None
    return (
        *([] if is_named else [Code.NO_MATCHING_CONTAINER]),
        *([Code.NAMESPACE_NOT_ENABLED] if agent.is_cluster else []),
    )


def report_on(workload: WorkloadKey, agent: Agent, reason: Reason, *, injected: bool) -> WorkloadReport:
    return WorkloadReport(
        namespace=workload.key.namespace if agent.is_cluster else "",
        kind=workload.kind,
        name=workload.key.name,
        injected=injected,
        reason=reason.code,
        message=shorten(reason.message, MAX_MESSAGE),
    )


def with_logs(failure: Failure, namespace: str) -> str:
    """Only for a pod that still exists. One that has been withdrawn has taken its log with it."""
    logs = f"kubectl logs -n {namespace} {failure.pod} -c {failure.container}"
    return f"{failure.message}; see: {logs}" if failure.exit_code else failure.message


class Summary:
    def __init__(self, rollout: RolloutPass, status: AgentStatus) -> None:
        assert rollout.agent
        self._rollout, self._status, self._clock = rollout, status, rollout.clock
        self._agent, self._name, self._states = rollout.agent, rollout.agent.name, rollout.states
        self._wanted = self._states.where(lambda state: state.is_wanted_by(self._name))
        self._injected = self._wanted.where(lambda state: state.carries(self._name))
        self._not_ours = (*DELIBERATE_SKIPS, *passed_over(rollout.agent))
        self._opted_out = self._skipped_for(Code.OPTED_OUT)

    def reports(self) -> list[WorkloadReport]:
        return [
            report_on(state.identity, self._agent, reason, injected=state.carries(self._name))
            for state in self._states.leading(MAX_REPORTED)
            for reason in self._reasons(state)
        ]

    def count(self) -> None:
        status = self._status
        status.matched = len(self._wanted)
        status.injected = len(self._injected)
        status.updated = len(self._wanted.where(lambda state: state.has_current(self._name)))
        status.withdrawn = len(self._states.where(self._is_withdrawn))
        behind = self._states.where(
            lambda each: each.is_behind(self._name) or each.skip_code(self._name) == Code.HALTED
        )
        status.waiting = len(behind.where(lambda state: not self._is_withdrawn(state)))

    def opted_out(self) -> Outcome | None:
        """Nothing that is wrong with an agent matters while no workload takes it."""
        if self._opted_out and len(self._skipped_for(*DELIBERATE_SKIPS)) == len(self._wanted):
            return Ready(Code.OPTED_OUT.value, f"switched off by a label on {names(self._opted_out)}")
        return None

    def conclusion(self) -> Outcome:
        """Whether an agent that is switched on, and has its Secret, does what it was asked to."""
        for failure in self._status.rollout.failures:
            if self._still_matters(failure):
                return Stalled(failure.reason, halt_message(failure, self._agent))
        for state in self._rollout.unsettled:
            if trouble := self._trouble(state):
                return Stalled(trouble.code, f"{state}: {trouble.message}")
        if not self._wanted:
            named = self._agent.selector.named if self._agent.selector else None
            missing = f"{'/'.join(named)} does not exist" if named else "no workload matches spec.workloadSelector"
            return Stalled("WorkloadNotFound", f"{missing}; the agent takes effect when one is created")
        skipped = self._wanted.where(lambda state: state.skip_code(self._name) not in ("", Code.HALTED))
        faults = skipped.where(lambda state: state.skip_code(self._name) not in self._not_ours)
        if (
            not faults
            and len(skipped) == len(self._wanted)
            and (leaving := skipped.where(lambda state: state.is_behind(self._name)))
        ):
            return Waiting("Updating", f"another agent is taking over {names(leaving)}")
        if faults or len(skipped) == len(self._wanted):
            first = next(iter(faults or skipped))
            others = f" (and {len(skipped) - 1} more; see status.workloads)" if len(skipped) > 1 else ""
            return Stalled(first.skip_code(self._name), f"{first}: {first.skips[self._name].message}{others}")
        bare = self._wanted.where(lambda state: state.agent == self._name and not state.carries(self._name))
        suspension = self._rollout.suspension
        if bare and not suspension:
            return Waiting("Updating", f"still to inject: {names(bare)}")
        counts = f"{len(self._injected)} of {len(self._wanted)} injected"
        if self._injected:
            return Ready(Code.INJECTED.value, f"{counts}: {names(self._injected)}")
        return Ready(suspension.code if suspension else Code.OPTED_OUT.value, counts)

    def _still_matters(self, failure: Failure) -> bool:
        """Opting the failed workload out must let a hotfix ship. Other agents' failures matter if something waits."""
        if failure.workload:
            return failure.workload not in map(str, self._opted_out)
        return bool(self._skipped_for(Code.HALTED))

    def _skipped_for(self, *codes: str) -> States:
        return self._wanted.where(lambda state: state.skip_code(self._name) in codes)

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
        if not (state.workload.rollout and state.workload.rollout.replaces_pods) and (
            stale := state.stale_pods(self._name)
        ):
            yield stale

    def _trouble(self, state: WorkloadState) -> Reason | None:
        """What keeps its pods from being created or from running, whether or not that can be blamed on the agent."""
        if state.skip_code(self._name) == Code.OPTED_OUT:
            return None
        # Where the agent is not the cause, a workload that has an earlier revision only waits for its next deploy.
        is_overdue = state.agent == self._name and not state.carries(self._name) and not self._rollout.suspension
        if state.refusal and state.owner == self._name and (state.refusal.is_agents_fault or is_overdue):
            return state.refusal.reason
        namespace = state.identity.key.namespace
        if state.failure:
            return Reason(state.failure.reason, with_logs(state.failure, namespace))
        pods = state.new_pods if state.injection and state.workload.agent == self._name else []
        for pod in pods:
            failure = blame.installer_failure(pod, self._clock)
            if failure and not blame.is_history(pod, self._rollout.rules, self._clock):
                return Reason(failure.reason, with_logs(failure, namespace))
        unproven = "nothing shows that the agent is the cause, so it stays; opt the workload out to rule it out"
        for pod in pods:
            if pod.crash and pod.is_crashing:
                return Reason(APPLICATION_FAILING, f"{with_logs(pod.crash, namespace)}. {unproven.capitalize()}")
            is_starting = pod.started and not pod.is_ready and not pod.is_finished and state.workload.rollout
            if is_starting and self._clock.has_passed(self._rollout.spec.timeout_seconds, pod.since):
                return Reason(APPLICATION_FAILING, f"pod {pod.key.name} does not become ready; {unproven}")
        return None

    def _is_withdrawn(self, state: WorkloadState) -> bool:
        is_kept_out = state.skip_code(self._name) == Code.HALTED or state.refusal is not None
        return is_kept_out and state.is_withdrawn_from(self._name)
