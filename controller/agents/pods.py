"""Pods that are stuck in the installer."""

from dataclasses import dataclass

from kube.objects import Key, Obj, Reason, annotations_of, is_deleting
from kube.pods import Cause, PodFailure, container_failure, container_statuses, is_evicted
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.names import Names
from webhook.injection.target import Target, named

# A pod is Pending until its init containers have succeeded, so most of a cluster is never sent to us.
NOT_STARTED = "status.phase!=Running,status.phase!=Succeeded"


@dataclass(frozen=True, slots=True, kw_only=True)
class StuckPod:
    agent: Key
    reason: Reason
    has_logs: bool
    """Whether the installer got as far as running."""
    finished: bool
    """A failed Job's pod stays around long after the cause has been cured."""
    inputs: tuple[object, ...]

    @classmethod
    def of(cls, kind: type[LightrunAgent], pod: Obj) -> "StuckPod | None":
        target, key = Target.of(pod), Key.of(pod)
        agent = kind.agent_in(target)
        installer = named(target.init_containers, kind.names.installer)
        status = named(container_statuses(pod), kind.names.installer)
        if not (agent and installer and status) or is_deleting(pod) or is_evicted(pod):
            return None
        failure = container_failure(status)
        if failure is None or (reason := _reason(key, installer["image"], failure)) is None:
            return None
        return cls(
            agent=Key(key.namespace, agent),
            reason=reason,
            has_logs=failure.exit_code != 0,
            finished=pod["status"].get("phase") == "Failed",
            inputs=_inputs(kind.names, target),
        )

    def is_made_from(self, kind: type[LightrunAgent], workload: Target) -> bool:
        return self.inputs == _inputs(kind.names, workload)


def _inputs(names: Names, target: Target) -> tuple[object, ...]:
    """What decides whether the installer succeeds."""
    installer = named(target.init_containers, names.installer) or {}
    fields = (installer.get(name) for name in ("image", "env", "resources", "securityContext"))
    return *fields, *map(annotations_of(target.template).get, names.template_annotations)


def _reason(pod: Key, image: str, failure: PodFailure) -> Reason | None:
    if failure.cause is Cause.CANNOT_PULL:
        cure = "check spec.initContainer.image and the pod's pull secrets"
        return Reason("InstallerImagePullFailed", f"pod {pod.name} cannot pull {image}; {cure}")
    installer = f"the installer of pod {pod.name}"
    if failure.cause is Cause.CANNOT_START:
        return Reason("InstallerFailed", f"{installer} cannot start: {failure.message}")
    if failure.exit_code:
        logs = f"kubectl logs -n {pod.namespace} {pod.name} -c {failure.container}"
        return Reason("InstallerFailed", f"{installer} exited with status {failure.exit_code}; see: {logs}")
    return None
