"""Whether a workload's trouble is the agent's fault. Blame needs evidence.

A failing installer is evidence enough. Any other failure counts only in a trial: a step that was
the only change to a workload that was healthy.
"""

from collections.abc import Iterator
from datetime import datetime

from controller.agents.pods import CachedPod
from controller.agents.state import WorkloadState
from controller.runtime.clock import Clock
from crds.rollout import Failure
from kube.duration import spelt
from kube.objects import Reason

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


def blame(state: WorkloadState, timeout: int, not_before: datetime | None, clock: Clock) -> Failure | None:
    """Pods from before `not_before` are no evidence."""
    if not state.injection:
        return None
    pods = [pod for pod in state.new_pods if not_before is None or pod.created >= not_before]
    for pod in pods:
        is_history = pod.is_finished and (clock.now - pod.created).total_seconds() > timeout
        grace = SERVING_GRACE_SECONDS if state.is_serving else INSTALLER_GRACE_SECONDS
        if (
            (failure := installer_failure(pod, clock))
            and not is_history
            and clock.has_passed(grace, pod.started or pod.created)
        ):
            return failure
    if not is_on_trial(state, timeout, clock):
        return None
    return next((pod.crash for pod in pods if pod.crash), None) or _never_ready(state, pods, timeout, clock)


def starvation(state: WorkloadState, problem: Reason, clock: Clock) -> Failure | None:
    """While their Secret is unusable, running pods are left alone. A workload with none has nothing to lose."""
    if state.injection and not any(pod.is_ready for pod in state.pods):
        for pod in state.new_pods:
            if pod.is_pending and pod.started and clock.has_passed(INSTALLER_GRACE_SECONDS, pod.started):
                message = f"pod {pod.key.name} cannot start: {problem.message}"
                return Failure(reason=problem.code, message=message, pod=pod.key.name)
    return None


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


def blocking_pods(state: WorkloadState, clock: Clock) -> Iterator[CachedPod]:
    """Pods that fail with an injection which the template no longer has, and that nothing will replace.

    A StatefulSet waits for such a pod to become ready before it goes on, even on its way back.
    """
    rollout, is_withdrawn = state.workload.rollout, state.step is not None and state.step.action == "Withdraw"
    if rollout is None or not rollout.observed or not (rollout.kind == "StatefulSet" or rollout.on_delete):
        return
    for pod in state.old_pods:
        if pod.is_ready or (rollout.partition and int(pod.key.name.rpartition("-")[2]) < rollout.partition):
            continue  # below the partition, it would come back as it is
        # With OnDelete, when to replace a pod is the user's decision, unless the agent is known to be at fault.
        if is_withdrawn or installer_failure(pod, clock) or (pod.crash and not rollout.on_delete):
            yield pod
