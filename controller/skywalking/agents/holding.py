"""Workloads whose new pods go without the agent, because what it adds has kept one of their pods from starting."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from controller.skywalking.agents.pods import AskingPod
from crds.skywalking.agent import HeldBack
from kube.objects import Reason, timestamp

# After the stuck pod has gone: long enough for its replacement, and for the rest of a rollout or a drain.
LINGER = timedelta(minutes=10)
MAX_HELD_BACK = 256


def held_back(
    before: Sequence[HeldBack], current: Sequence[AskingPod], now: datetime, *, adds_references: bool = False
) -> list[HeldBack]:
    """`current` are the pods that have the agent's current settings.

    `adds_references` says whether the agent's variables need Secrets or ConfigMaps, which may be missing.
    """
    blockers = {pod.key.name: _blocker(pod, adds_references=adds_references) for pod in current}
    got_through = {pod.key.name for pod in current if pod.is_installed and not blockers[pod.key.name]}
    held = {
        (each.workload, each.revision): each.model_copy(update={"until": each.until or timestamp(now + LINGER)})
        for each in before
        if each.pod not in got_through
    }
    for pod in reversed(current):
        # A Job's pod does not wait: it fails, and stays around.
        until = timestamp(pod.ended_at + LINGER) if pod.ended_at else None
        if (blocker := blockers[pod.key.name]) and (until is None or until > timestamp(now)):
            held[pod.workload, pod.revision] = HeldBack(
                workload=pod.workload,
                revision=pod.revision,
                pod=pod.key.name,
                reason=blocker.code,
                message=blocker.message,
                until=until,
            )
    lasting = [each for _, each in sorted(held.items()) if each.until is None or each.until > timestamp(now)]
    return lasting[:MAX_HELD_BACK]


def _blocker(pod: AskingPod, *, adds_references: bool) -> Reason | None:
    return pod.installer_failure or (pod.failure if adds_references and pod.cannot_start else None)
