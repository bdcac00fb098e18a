"""Whose turn it is. One healthy workload, the canary, goes first. The rest follow once it has stayed ready."""

from collections.abc import Sequence
from typing import NamedTuple

from controller.agents.caches import Caches
from controller.agents.state import WorkloadState, have_stayed_ready
from controller.agents.workloads import AgentKey
from controller.runtime.clock import Clock
from crds.rollout import RolloutSpec
from webhook.injection.select import agent_key

# A workload that is starting a pod will probably be healthy in a moment, and only then can it be a trial.
STARTING_SECONDS = 60


class Turn(NamedTuple):
    workloads: list[WorkloadState]
    """In the order in which to try them."""
    is_canary: bool = False
    """Whether the turn ends with the first that goes."""


def next_turn(
    waiting: Sequence[WorkloadState], gone_before: Sequence[WorkloadState], spec: RolloutSpec, clock: Clock
) -> Turn:
    """`gone_before` are the workloads whose step makes the change that the others are waiting for."""
    steady = [state for state in waiting if not _is_starting(state, clock)]
    if any(state.is_stable(spec.soak_seconds, clock) for state in gone_before):
        return Turn(sorted(steady, key=lambda state: (state.workload.needs_slot, not state.is_healthy(clock))))
    if any(_is_canary(state, spec, clock) for state in gone_before):
        return Turn([])
    # An earlier step that is stuck needs this change most, and may hold the very slot that a canary would wait for.
    stuck = sorted((state for state in waiting if state.workload.is_rolling), key=str)
    trials = [state for state in stuck if state.step and state.step.was_healthy]
    healthy = sorted(
        (state for state in steady if state.workload.needs_slot and state.is_healthy(clock)), key=_exposure
    )
    if trials or healthy:
        return Turn([*trials, *healthy, *(state for state in stuck if state not in trials)], is_canary=True)
    return Turn(steady if len(steady) == len(waiting) else [])


def is_unwell(state: WorkloadState) -> bool:
    """Such a workload loses its agent without waiting for a canary, since the agent may be what ails it."""
    return state.workload.is_rolling or (bool(state.pods) and not any(pod.is_ready for pod in state.pods))


def waits_for_another_kind(state: WorkloadState, caches: Caches, clock: Clock, *, is_urgent: bool) -> bool:
    """Two kinds of agents take turns in one workload, so that a failure shows whose it is.

    What is urgent waits only for a trial, which would otherwise end before a bad agent is withdrawn.
    """
    pods = [pod for pod in state.pods if not pod.is_finished]
    for other in state.workload.views():
        step = other.step
        if other.agent_kind is state.workload.agent_kind or step is None or not step.ready_before:
            continue
        if is_urgent and not (step.action == "Update" and step.was_healthy):
            continue
        spec = caches.rollout_spec(AgentKey(other.agent_kind, agent_key(other.key.namespace, step.agent)))
        soak = spec.soak_seconds if step.action == "Update" else 0
        is_done = not other.is_rolling and have_stayed_ready(pods, soak, clock)
        if not is_done and not clock.has_passed(spec.timeout_seconds, step.started_at):
            return True
    return False


def _is_canary(state: WorkloadState, spec: RolloutSpec, clock: Clock) -> bool:
    step = state.step
    if step is None or not step.ready_before or state.workload.rollout is None:
        return False
    return not clock.has_passed(spec.timeout_seconds, step.started_at)


def _is_starting(state: WorkloadState, clock: Clock) -> bool:
    starting = (pod for pod in state.pods if not (pod.is_ready or pod.crash or pod.installer_failure))
    if state.workload.is_rolling or not state.workload.needs_slot:
        return False
    return not all(clock.has_passed(STARTING_SECONDS, pod.created) for pod in starting)


def _exposure(state: WorkloadState) -> tuple[bool, bool, int, str]:
    """Best is one that keeps its old pods until new ones work, then one with a pod to spare, then the quickest.

    The name settles ties, so that a pass which repeats a write whose answer was lost picks the same workload.
    """
    rollout = state.workload.rollout
    assert rollout
    return not rollout.surges, rollout.desired < 2, rollout.desired, str(state)
