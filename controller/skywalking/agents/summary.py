"""From the pods of an SwAgent to its Ready condition. The worst news comes first."""

from collections.abc import Sequence

from controller.skywalking.agents.pods import AskingPod
from crds.outcome import Outcome, Ready, Stalled, Waiting
from crds.skywalking.agent import HeldBack
from kube.text import listed
from webhook.injection.agents.skywalking.names import BACKEND_VARIABLE, POD_LABEL

NO_BACKEND = (
    "no backend's address is known; keep exactly one OAPServer in the namespace, or give an SwAgent "
    f"spec.oapServer or {BACKEND_VARIABLE} in spec.javaSidecar.env"
)


def outcome_of(pods: Sequence[AskingPod], current: Sequence[AskingPod], held: Sequence[HeldBack]) -> Outcome:
    """`current` are those of the pods that have the agent's current settings."""
    if held:
        workloads = listed([each.workload for each in held], 4)
        cure = "correct spec.javaSidecar or the pod's annotations, and delete the pods that are stuck"
        return Stalled(held[0].reason, f"{held[0].message}. New pods of {workloads} get no agent; {cure}")
    if failing := next((pod.failure for pod in pods if pod.failure), None):
        return Stalled(*failing)
    if refused := next((pod for pod in pods if pod.error and not pod.is_marked), None):
        return Stalled("NotInjected", f"pod {refused.key.name} was created without the agent: {refused.error}")
    if lost := [pod.workload for pod in current if not pod.has_backend]:
        return Stalled("BackendUnknown", f"for {listed(dict.fromkeys(lost), 4)}, {NO_BACKEND}")
    if not pods:
        return Ready("AwaitingPods", f"it has no pods at present; it takes new ones with {POD_LABEL}=true")
    counts, up_to_date = f"{len(current)} of {len(pods)} pods have its settings", {pod.key for pod in current}
    if behind := dict.fromkeys(pod.workload for pod in pods if pod.key not in up_to_date):
        return Ready("AwaitingRestart", f"{counts}; only new pods can differ, so restart {listed(behind, 4)}")
    if not any(pod.is_installed for pod in current):
        return Waiting("Installing", f"{counts}, and none has copied the agent yet")
    return Ready("Injected", counts)
