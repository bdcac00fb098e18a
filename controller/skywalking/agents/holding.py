"""Workloads whose new pods go without the agent, because a pod cannot start until its installer has run."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from controller.skywalking.agents.pods import AskingPod
from crds.skywalking.agent import HeldBack
from kube.objects import timestamp

# After the last failing pod has gone: long enough for its replacement, and for the rest of a rollout or a drain.
LINGER = timedelta(minutes=10)
MAX_HELD_BACK = 256


def held_back(before: Sequence[HeldBack], current: Sequence[AskingPod], now: datetime) -> list[HeldBack]:
    """`current` are the pods that have the agent's current settings."""
    earlier = {(each.workload, each.revision): each for each in before}
    working = {(pod.workload, pod.revision) for pod in current if pod.is_installed}
    held = {
        subject: each.model_copy(update={"until": each.until or timestamp(now + LINGER)})
        for subject, each in earlier.items()
        if subject not in working and (each.until is None or each.until > timestamp(now))
    }
    for pod in reversed(current):
        if pod.installer_failure:
            message = pod.installer_failure.message
            held[pod.workload, pod.revision] = HeldBack(workload=pod.workload, revision=pod.revision, message=message)
    return [held[subject] for subject in sorted(held)[:MAX_HELD_BACK]]
