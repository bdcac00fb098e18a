"""Whether a workload's pods run what its template says, and how they are doing."""

from collections.abc import Iterator

from controller.agents.blame import installer_failure
from controller.agents.pods import NOT_SUCCEEDED, CachedPod
from controller.runtime.clock import Clock
from kube import selectors
from kube.client import Client
from kube.objects import Key, Obj, dig, utcnow
from kube.resources import PODS
from kube.rollout import Rollout
from kubegraft.diagnose.checks import Check, failed, passed, skipped, some, warning
from kubegraft.diagnose.explain.fixes import Fixes
from kubegraft.terminal import counted
from webhook.injection.agents.lightrun.java import LightrunJavaAgent as Agent
from webhook.injection.compare import injection_digest
from webhook.injection.reasons import Code
from webhook.injection.target import Target


def pod_checks(client: Client, fixes: Fixes) -> Iterator[Check]:
    workload = fixes.workload
    injection = injection_digest(Agent.find(Target.of(workload), None))
    pods = _pods_of(client, workload)
    # Without an injection in the template, only the pods that still have one are our business.
    faults = [fault for pod in pods if pod.agent and (fault := _fault(pod, fixes))]
    if injection and (refused := Rollout.of(workload).refused):
        faults.append(
            failed("Pods", Code.PODS_REFUSED.value, refused.message, fixes.kubectl("describe", fixes.subject))
        )
    yield from faults[:1]

    if stale := [pod.key.name for pod in pods if pod.injection != injection]:
        what = "lack the current revision of the agent" if injection else "still have the agent"
        message = f"{len(stale)} of {counted(len(pods), 'pod')} {what}: {some(stale)}"
        yield warning("Pods", "RolloutPending", message, _way_to_replace(stale[0], fixes))
    elif injection and not pods and not faults:
        yield skipped("Pods", "it has none at the moment")
    elif injection and not faults:
        ready = sum(pod.is_ready for pod in pods)
        yield passed(
            "Pods", f"{counted(len(pods), 'pod')} with the template's revision, {ready} ready and none failing"
        )


def _pods_of(client: Client, workload: Obj) -> list[CachedPod]:
    key, labels = Key.of(workload), selectors.to_query(dig(workload, "spec", "selector", "matchLabels") or {})
    pods = (CachedPod.of(Agent, pod) for pod in client.items(PODS, key.namespace, labels=labels, fields=NOT_SUCCEEDED))
    return [pod for pod in pods if pod and pod.workload == (workload["kind"], key) and not pod.is_finished]


def _fault(pod: CachedPod, fixes: Fixes) -> Check | None:
    failure = installer_failure(pod, Clock(utcnow())) or (pod.crash if pod.is_crashing else None)
    if failure is None:
        return None
    subject = f"pod/{pod.key.name}"
    words = ("logs", subject, "-c", failure.container) if failure.exit_code else ("describe", subject)
    return failed("Pods", failure.reason, failure.message, fixes.kubectl(*words))


def _way_to_replace(pod: str, fixes: Fixes) -> str:
    rollout = Rollout.of(fixes.workload)
    if rollout.kind == "CronJob":
        return ""
    if rollout.on_delete:
        return fixes.kubectl("delete", f"pod/{pod}")
    return fixes.kubectl("rollout", "resume" if rollout.paused else "status", fixes.subject)
