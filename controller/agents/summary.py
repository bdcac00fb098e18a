"""From the state of each workload to an agent's status."""

from collections.abc import Sequence

from controller.agents.fleet import NOT_APPLIED, WorkloadState
from crds.lightrun import AgentStatus, WorkloadReport
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from kube.objects import Reason
from kube.text import listed
from webhook.injection.agents.base import Agent
from webhook.injection.reasons import DELIBERATE_SKIPS, Code

MAX_REPORTED = 50
MAX_NAMED = 5
# The webhook's cache may trail ours by a moment. Four retries take about a second and a half.
QUIET_FAILURES = 4


def count(status: AgentStatus, agent: str, states: Sequence[WorkloadState]) -> None:
    reports = [
        WorkloadReport(
            kind=state.workload.kind,
            name=state.workload.key.name,
            injected=_is_injected(agent, state),
            reason=reason.code,
            message=reason.message,
        )
        for state in states
        for reason in _reasons(agent, state)
    ]
    status.workloads = sorted(reports, key=lambda report: report.injected)[:MAX_REPORTED]
    status.matched = sum(_is_wanted(agent, state) for state in states)
    status.injected = sum(_is_injected(agent, state) for state in states)


def unfinished(states: Sequence[WorkloadState]) -> Outcome | None:
    """What stands between the workloads and their decisions, if anything."""
    behind = [state for state in states if state.needs_nudge]
    for state in behind:
        if state.problem:
            return not_applied(str(state.workload), state.problem)
    return Waiting("Updating", f"still to update: {names(behind)}", recheck=0.1) if behind else None


def not_applied(workload: str, problem: Reason = NOT_APPLIED) -> Outcome:
    return Retrying(problem.code, f"{workload}: {problem.message}", quiet_failures=QUIET_FAILURES)


def conclusion(agent: Agent, states: Sequence[WorkloadState]) -> Outcome:
    """Whether a settled agent does what it was asked to."""
    name, named = agent.name, agent.selector.named if agent.selector else None
    wanted = [state for state in states if _is_wanted(name, state)]
    if not wanted:
        missing = f"{'/'.join(named)} does not exist" if named else "no workload matches spec.workloadSelector"
        return Stalled("WorkloadNotFound", f"{missing}; the agent takes effect when one is created")
    skipped = [state for state in wanted if name in state.skips]
    faults = [state for state in skipped if state.skips[name].code not in DELIBERATE_SKIPS]
    if faults or len(skipped) == len(wanted):
        first = (faults or skipped)[0]
        others = f" (and {len(skipped) - 1} more; see status.workloads)" if len(skipped) > 1 else ""
        return Stalled(first.skips[name].code, f"{first.workload}: {first.skips[name].message}{others}")
    injected = [state for state in wanted if name not in state.skips]
    return Ready(Code.INJECTED.value, f"{len(injected)} of {len(wanted)} injected: {names(injected)}")


def names(states: Sequence[WorkloadState]) -> str:
    return listed((state.workload for state in states), MAX_NAMED)


def _is_wanted(agent: str, state: WorkloadState) -> bool:
    return state.agent == agent or agent in state.skips


def _is_injected(agent: str, state: WorkloadState) -> bool:
    return state.agent == agent and not state.outdated


def _reasons(agent: str, state: WorkloadState) -> Sequence[Reason]:
    if state.problem:
        return [state.problem]
    if agent in state.skips:
        return [state.skips[agent]]
    return state.remarks if state.agent == agent else []
