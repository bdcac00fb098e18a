"""The RolledOut condition: whether every pod is as the agent wants it, and if not, what is left."""

from controller.agents.credentials import wait_before_rotation
from controller.agents.halting import halt_message
from controller.agents.rollout import RolloutPass
from controller.agents.state import WorkloadState, have_stayed_ready, names
from controller.agents.summary import APPLICATION_FAILING
from crds.lightrun import AgentStatus
from crds.outcome import Outcome
from crds.rollout import ROLLED_OUT
from kube.duration import spelt
from kube.objects import Reason
from webhook.injection.reasons import Code


def report(
    rollout: RolloutPass, outcome: Outcome, status: AgentStatus, generation: int, of_pods: Reason | None
) -> None:
    """`of_pods` is what is left among the pods that are injected as they are created."""
    if pending := _pending(rollout, outcome, status) or of_pods:
        status.set_condition(ROLLED_OUT, "False", *pending, generation)
    elif status.injected:
        status.set_condition(ROLLED_OUT, "True", "Complete", "every pod has the current revision", generation)
    else:
        status.set_condition(ROLLED_OUT, "True", "Removed", "no pod has the agent", generation)


def _pending(rollout: RolloutPass, outcome: Outcome, status: AgentStatus) -> Reason | None:
    agent = rollout.agent
    assert agent
    is_in_use = rollout.states.where(lambda each: each.agent == agent.name or each.skip_code(agent.name) == Code.HALTED)
    if status.rollout.failures and is_in_use:
        return Code.HALTED.because(halt_message(status.rollout.failures[0], agent))
    if outcome.status == "False" and outcome.code != APPLICATION_FAILING:
        return Reason(outcome.code, outcome.message)
    if steps := _steps_left(rollout, agent.name):
        return steps
    for state in rollout.unsettled:
        if stale := state.stale_pods(agent.name):
            return Reason(stale.code, f"{state}: {stale.message}")
    if status.credentials and status.credentials.latest and is_in_use:
        wait = spelt(wait_before_rotation(status.credentials) or 1)
        return Reason(
            "SecretUnsettled", f"the Secret keeps changing; it is rolled out once it has been still for {wait}"
        )
    return None


def _steps_left(rollout: RolloutPass, agent: str) -> Reason | None:
    behind = [state for state in rollout.unsettled if state.is_behind(agent)]
    for state in behind:
        if state.refusal:
            return Code.PODS_REFUSED.because(f"{state}: {state.refusal.reason.message}")
    if behind and (suspension := rollout.suspension):
        return Reason(suspension.code, f"{suspension.message}: {names(behind)}")
    if rolling := [state for state in rollout.unsettled if _is_under_way(state, agent, rollout)]:
        return Reason("Progressing", f"rolling: {names(rolling)}" + (f"; waiting: {names(behind)}" if behind else ""))
    if not behind:
        return None
    if rollout.is_unfinished:
        return Reason("Updating", f"still to update: {names(behind)}")
    return Reason("Progressing", f"waiting for {'a slot' if rollout.lacks_slot else 'its turn'}: {names(behind)}")


def _is_under_way(state: WorkloadState, agent: str, rollout: RolloutPass) -> bool:
    """Until the new pods have shown that they last."""
    step, spec, clock = state.step, rollout.spec, rollout.clock
    if step is None or step.agent != agent or not step.ready_before or not state.workload.rollout:
        return False
    if clock.has_passed(spec.timeout_seconds, step.started_at):
        return False
    soak = spec.soak_seconds if step.action == "Update" else 0
    return state.workload.is_rolling or not any(have_stayed_ready([pod], soak, clock) for pod in state.new_pods)
