"""How a Deployment of ours and its pods are doing."""

from dataclasses import dataclass, replace

from controller.skywalking.parts.names import OF_SERVER, Naming
from crds.outcome import Outcome, Ready, Stalled, Waiting
from kube.objects import Key, Obj, Reason, dig, is_deleting, labels_of
from kube.pods import Cause, PodFailure, pod_failure
from kube.rollout import Rollout


@dataclass(frozen=True)
class Struggling(Outcome):
    """Pods are failing, but the Deployment has not given up on them."""

    status = "False"


@dataclass(frozen=True, slots=True)
class FailingPod:
    owner: Key
    reason: Reason

    @classmethod
    def of(cls, naming: Naming, pod: Obj) -> "FailingPod | None":
        name, key = labels_of(pod).get(naming.owner_label), Key.of(pod)
        # An evicted pod lingers long after it has been replaced.
        if not name or is_deleting(pod) or dig(pod, "status", "phase") in ("Failed", "Succeeded"):
            return None
        failure = pod_failure(pod)
        return cls(Key(key.namespace, name), _reason(naming, key, failure)) if failure else None


def outcome_of(naming: Naming, deployment: Obj | None, instances: int, failing: list[FailingPod]) -> Outcome:
    deploying = f"Deploying {naming.app.upper()} deployment"
    if deployment is None:
        return Waiting("RollingOut", deploying, recheck=1)
    rollout = replace(Rollout.of(deployment), desired=instances)
    if not rollout.observed:
        return Waiting("RollingOut", deploying)
    if rollout.refused:
        return Stalled(*rollout.refused)
    if rollout.stalled:
        return Stalled(rollout.stalled.code, failing[0].reason.message if failing else rollout.stalled.message)
    if rollout.is_complete:
        return Ready("Available", f"{rollout.available} of {instances} instances are available")
    if failing:
        return Struggling(*failing[0].reason)
    progress = f"{rollout.updated} of {instances} instances are up to date, and {rollout.available} available"
    return Waiting("RollingOut", progress)


def _reason(naming: Naming, pod: Key, failure: PodFailure) -> Reason:
    what = failure.describe(pod)
    match failure.cause:
        case Cause.UNSCHEDULABLE:
            return Reason("Unschedulable", what)
        case Cause.CANNOT_PULL:
            return Reason("ImagePullFailed", f"{what}; check spec.version, spec.image and spec.imagePullSecrets")
        case Cause.CANNOT_START:
            return Reason("ContainerNotStarted", what)
        case Cause.OUT_OF_MEMORY:
            heap = ", or lower -Xmx in JAVA_OPTS" if naming is OF_SERVER else ""
            return Reason("OutOfMemory", f"{what}; raise spec.resources.limits.memory{heap}")
        case Cause.EXITED:
            return Reason("CrashLooping", what)
