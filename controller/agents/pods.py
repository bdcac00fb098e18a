"""Pods that are stuck in the installer."""

from dataclasses import dataclass

from kube.objects import Key, Obj, Reason, annotations_of, dig, is_deleting
from webhook.injection.names import INSTALLER, TEMPLATE_ANNOTATIONS
from webhook.injection.removal import agent_of_pod

# A pod is Pending until its init containers have succeeded, so most of a cluster is never sent to us.
NOT_STARTED = "status.phase!=Running,status.phase!=Succeeded"

_CANNOT_PULL = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_CANNOT_CREATE = ("CreateContainerConfigError", "CreateContainerError")


@dataclass(frozen=True, slots=True)
class StuckPod:
    agent: Key
    inputs: tuple[object, ...]
    finished: bool
    """A failed Job's pod stays around long after the cause has been cured."""
    reason: Reason

    @classmethod
    def of(cls, pod: Obj) -> "StuckPod | None":
        agent = agent_of_pod(pod["spec"])
        status = _installer(dig(pod, "status", "initContainerStatuses"))
        installer = _installer(pod["spec"].get("initContainers"))
        if not (agent and status and installer) or is_deleting(pod) or pod["status"].get("reason") == "Evicted":
            return None
        key = Key.of(pod)
        if reason := _trouble(key, installer["image"], status):
            return cls(Key(key.namespace, agent), _inputs(pod), pod["status"].get("phase") == "Failed", reason)
        return None

    def is_made_from(self, template: Obj) -> bool:
        return self.inputs == _inputs(template)


def _inputs(pod: Obj) -> tuple[object, ...]:
    """What decides whether the installer of a pod, or of a template, succeeds."""
    installer = _installer(pod["spec"].get("initContainers")) or {}
    fields = (installer.get(name) for name in ("image", "env", "resources", "securityContext"))
    return *fields, *map(annotations_of(pod).get, TEMPLATE_ANNOTATIONS)


def _installer(entries: list[Obj] | None) -> Obj | None:
    return next((entry for entry in entries or () if entry["name"] == INSTALLER), None)


def _trouble(pod: Key, image: str, status: Obj) -> Reason | None:
    """Worded so that it stays the same while the kubelet cycles through its retries."""
    waiting = dig(status, "state", "waiting") or {}
    if waiting.get("reason") in _CANNOT_PULL:
        return Reason(
            "InstallerImagePullFailed",
            f"pod {pod.name} cannot pull {image}; check spec.initContainer.image and the pod's pull secrets",
        )
    if waiting.get("reason") in _CANNOT_CREATE:
        return Reason("InstallerFailed", f"the installer of pod {pod.name} cannot start: {waiting.get('message', '')}")
    ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated") or {}
    # That reason is the kubelet's, for a container that it lost with its node.
    if (code := ended.get("exitCode")) and ended.get("reason") != "ContainerStatusUnknown":
        return Reason(
            "InstallerFailed",
            f"the installer of pod {pod.name} exited with status {code}; "
            f"see: kubectl logs -n {pod.namespace} {pod.name} -c {INSTALLER}",
        )
    return None
