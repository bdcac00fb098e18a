"""Pods that fail with an injection which the template no longer has, and that nothing would replace.

A StatefulSet waits for such a pod to become ready before it goes on, even on its way back.
"""

from collections.abc import Iterator

from controller.agents.blame import installer_failure
from controller.agents.pods import CachedPod
from controller.agents.state import WorkloadState
from controller.runtime.clock import Clock


def blocking_pods(state: WorkloadState, clock: Clock) -> Iterator[CachedPod]:
    rollout, withdrawn = state.workload.rollout, state.step.withdrawn if state.step else ""
    if rollout is None or not rollout.observed or not (rollout.kind == "StatefulSet" or rollout.on_delete):
        return
    for pod in state.old_pods:
        is_held_back = rollout.partition and int(pod.key.name.rpartition("-")[2]) < rollout.partition
        if pod.is_ready or is_held_back or pod.template_hash == rollout.update_revision:
            continue  # or it would come back as it is
        # With OnDelete, when to replace a pod is the user's decision, unless the agent is known to be at fault.
        if pod.injection == withdrawn or installer_failure(pod, clock) or (pod.is_crashing and not rollout.on_delete):
            yield pod
