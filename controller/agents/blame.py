"""Whether a workload's trouble is the agent's fault. Blame needs evidence.

A failing installer is evidence enough. Any other failure counts only in a trial: a step that was
the only change to a workload that was healthy.
"""

from dataclasses import dataclass
from datetime import datetime

from controller.agents.pods import CachedPod
from controller.agents.state import WorkloadState
from controller.runtime.clock import Clock
from crds.rollout import Failure, RolloutSpec, RolloutStatus
from kube.duration import spelt
from kube.objects import Reason
from webhook.injection.agents.lightrun.agent import LightrunAgent

# The kubelet tries again after ten seconds, which is enough for a registry's hiccup.
INSTALLER_GRACE_SECONDS = 15
# It copies a few files.
INSTALLER_TIMEOUT_SECONDS = 60
# Where other pods run the same injection, the cause is likely to pass, and withdrawing would restart them.
SERVING_GRACE_SECONDS = 120

REASONS = (
    *("InstallerImagePullFailed", "InstallerFailed", "InstallerTimedOut"),
    *("PodsCrashing", "PodsOutOfMemory", "PodsNotReady", "PodsRefused"),
    *("SecretMissing", "SecretIncomplete", "SecretInvalid"),
)


@dataclass(frozen=True)
class Rules:
    """What one agent accepts as evidence."""

    timeout: int
    retried_at: datetime | None = None
    lost_secret: Reason | None = None

    @classmethod
    def of(cls, spec: RolloutSpec, status: RolloutStatus, agent: LightrunAgent | None) -> "Rules":
        retried_at = datetime.fromisoformat(status.retried_at) if status.retried_at else None
        return cls(spec.timeout_seconds, retried_at, agent.lost_secret if agent else None)


def blame(state: WorkloadState, rules: Rules, clock: Clock) -> Failure | None:
    pods = [pod for pod in state.new_pods if rules.retried_at is None or pod.created >= rules.retried_at]
    if rules.lost_secret:
        failure = _starvation(state, rules.lost_secret, clock)
    else:
        failure = _stuck_installer(state, [pod for pod in pods if not is_history(pod, rules, clock)], clock)
    if failure or not is_on_trial(state, rules.timeout, clock):
        return failure
    return _crash(state, pods) or _never_ready(state, pods, rules.timeout, clock)


def is_history(pod: CachedPod, rules: Rules, clock: Clock) -> bool:
    """A failed Job's pod stays around long after the cause has been cured."""
    is_retried = rules.retried_at is not None and pod.created < rules.retried_at
    return pod.is_finished and (is_retried or clock.has_passed(rules.timeout, pod.created))


def _stuck_installer(state: WorkloadState, pods: list[CachedPod], clock: Clock) -> Failure | None:
    grace = SERVING_GRACE_SECONDS if state.is_serving else INSTALLER_GRACE_SECONDS
    for pod in pods:
        if (failure := installer_failure(pod, clock)) and clock.has_passed(grace, pod.started or pod.created):
            return failure
    return None


def _starvation(state: WorkloadState, problem: Reason, clock: Clock) -> Failure | None:
    """While their Secret is unusable, running pods are left alone. A workload with none has nothing to lose."""
    if not any(pod.is_ready for pod in state.pods):
        for pod in state.new_pods:
            if pod.is_pending and pod.started and clock.has_passed(INSTALLER_GRACE_SECONDS, pod.started):
                message = f"pod {pod.key.name} cannot start: {problem.message}"
                return Failure(reason=problem.code, message=message, pod=pod.key.name)
    return None


def _crash(state: WorkloadState, pods: list[CachedPod]) -> Failure | None:
    """A step that goes back to an earlier template finds pods there, and what they did before it does not count."""
    assert state.step
    began = state.step.started_at.replace(microsecond=0)  # as Kubernetes rounds its own times
    return next(
        (pod.crash for pod in pods if pod.crash and max(pod.created, pod.last_exit or pod.created) >= began), None
    )


def installer_failure(pod: CachedPod, clock: Clock) -> Failure | None:
    if pod.installer_failure or pod.installing_since is None:
        return pod.installer_failure
    if not clock.has_passed(INSTALLER_TIMEOUT_SECONDS, pod.installing_since):
        return None
    message = f"the installer of pod {pod.key.name} has not ended within {INSTALLER_TIMEOUT_SECONDS} s"
    return Failure(
        reason="InstallerTimedOut",
        message=f"{message}; check spec.initContainer.image",
        pod=pod.key.name,
        container=pod.installer_name,
        last_state="Running",
    )


def is_on_trial(state: WorkloadState, timeout: int, clock: Clock) -> bool:
    step = state.step
    if step is None or not step.was_healthy or not state.is_only_change:
        return False
    # If the old pods have begun to fail too, something else has changed.
    if step.action == "Update":
        return not any(pod.is_crashing for pod in state.old_pods)
    # The last good injection may not be good any more: it reads the same Secret as the bad one.
    return step.action == "Withdraw" and not clock.has_passed(timeout, step.started_at)


def _never_ready(state: WorkloadState, pods: list[CachedPod], timeout: int, clock: Clock) -> Failure | None:
    """A large workload may still be rolling at the timeout. Its latest pod is then unready, but not for long."""
    assert state.step
    if not clock.has_passed(timeout, state.step.started_at):
        return None
    nothing_works = state.step.ready_before and not state.is_serving
    for pod in pods:
        if not pod.is_ready and not pod.is_finished and (nothing_works or clock.has_passed(timeout / 2, pod.since)):
            message = f"pod {pod.key.name} is not ready {spelt(timeout)} after the agent was changed"
            return Failure(reason="PodsNotReady", message=message, pod=pod.key.name)
    if nothing_works and state.workload.is_rolling:
        return Failure(reason="PodsNotReady", message=f"it has no new pod {spelt(timeout)} after the agent was changed")
    return None
