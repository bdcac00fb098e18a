"""Whether an owner's pods keep failing with the agent, and how sure that is.

A failing installer, or a failure after our own restart of a healthy owner, halts the revision. Any other
crash may be the application's own, so only that owner's pods come without the agent from then on.
"""

from datetime import datetime
from typing import NamedTuple

from controller.agents import blame
from controller.agents.blame import Rules
from controller.agents.owners.state import OwnerState
from controller.agents.pods import CachedPod
from controller.runtime.clock import Clock
from crds.rollout import Failure, Restart
from kube.duration import spelt

# A Job's pod may fail once for any reason.
FAILED_RUNS = 2


class Harm(NamedTuple):
    failure: Failure
    halts: bool


def harm(state: OwnerState, revision: str, restart: Restart | None, rules: Rules, clock: Clock) -> Harm | None:
    pods = [
        pod
        for pod in state.carrying
        if pod.was_admitted_with(revision)
        and (rules.retried_at is None or pod.created >= rules.retried_at)
        and not blame.is_history(pod, rules, clock)
    ]
    if not rules.lost_secret:
        for pod in pods:
            if failure := stuck_installer(state, pod, clock):
                return Harm(failure, halts=True)
    if any(pod.is_crashing for pod in state.live_pods if pod.admitted is None):
        return None  # it fails without the agent too

    is_trial = restart is not None and restart.was_healthy and restart.to == revision
    working = {pod.labels_json for pod in pods if pod.is_running_well and not pod.crash}
    crashing = [pod for pod in pods if pod.is_crashing]
    if not is_trial:
        crashing = [pod for pod in crashing if (pod.is_looping or pod.is_finished) and pod.labels_json not in working]
    if len(crashing) >= FAILED_RUNS or any(not pod.is_finished for pod in crashing):
        assert crashing[0].crash
        return Harm(crashing[0].crash, halts=is_trial)
    if restart and is_trial and clock.has_passed(rules.timeout, datetime.fromisoformat(restart.started_at)):
        nothing_works = not any(pod.is_ready for pod in pods)
        for pod in pods:
            if not pod.is_ready and (nothing_works or clock.has_passed(rules.timeout / 2, pod.since)):
                message = f"pod {pod.key.name} is not ready {spelt(rules.timeout)} after it was restarted for the agent"
                return Harm(Failure(reason="PodsNotReady", message=message, pod=pod.key.name), halts=True)
    return None


def without_pods(rules: Rules) -> Harm:
    """For an owner that a restart has left with no pod at all."""
    message = f"it has no pod {spelt(rules.timeout)} after it was restarted for the agent"
    return Harm(Failure(reason="PodsNotReady", message=message), halts=True)


def stuck_installer(state: OwnerState, pod: CachedPod, clock: Clock) -> Failure | None:
    is_serving = any(each.is_ready and each.revision == pod.revision for each in state.carrying)
    grace = blame.SERVING_GRACE_SECONDS if is_serving else blame.INSTALLER_GRACE_SECONDS
    failure = blame.installer_failure(pod, clock)
    return failure if failure and clock.has_passed(grace, pod.started or pod.created) else None


def is_starving(pod: CachedPod, clock: Clock) -> bool:
    """For a pod whose Secret is known to be gone."""
    return pod.is_pending and pod.started is not None and clock.has_passed(blame.INSTALLER_GRACE_SECONDS, pod.started)
