"""Why a pod does not run.

The kubelet cycles a failing container through several states. Each maps to one cause here, so that
a status made from it does not change with every retry.
"""

from dataclasses import dataclass
from enum import Enum, auto

from kube.objects import Key, Obj, condition_of, dig

_CANNOT_PULL = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_CANNOT_START = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")


class Cause(Enum):
    UNSCHEDULABLE = auto()
    CANNOT_PULL = auto()
    CANNOT_START = auto()
    OUT_OF_MEMORY = auto()
    EXITED = auto()


@dataclass(frozen=True, slots=True)
class PodFailure:
    cause: Cause
    container: str = ""
    image: str = ""
    message: str = ""
    """The scheduler's or the kubelet's own words, where they add something."""
    exit_code: int = 0
    was_restarted: bool = False

    def describe(self, pod: Key) -> str:
        container = f"container {self.container} of pod {pod.name}"
        match self.cause:
            case Cause.UNSCHEDULABLE:
                return f"pod {pod.name} fits on no node: {self.message}"
            case Cause.CANNOT_PULL:
                return f"{container} cannot pull {self.image}"
            case Cause.CANNOT_START:
                return f"{container} cannot start: {self.message}"
            case Cause.OUT_OF_MEMORY:
                return f"{container} ran out of memory"
            case Cause.EXITED:
                logs = f"kubectl logs -n {pod.namespace} {pod.name} -c {self.container}"
                which = " --previous" if self.was_restarted else ""  # a first run has no previous log
                return f"{container} exited with status {self.exit_code}; see: {logs}{which}"


def pod_failure(pod: Obj) -> PodFailure | None:
    """The first thing that keeps a pod from running."""
    scheduled = condition_of(pod, "PodScheduled") or {}
    if scheduled.get("reason") == "Unschedulable":
        return PodFailure(Cause.UNSCHEDULABLE, message=scheduled.get("message", ""))
    failures = (container_failure(status) for status in container_statuses(pod) if not status.get("ready"))
    return next(filter(None, failures), None)


def container_failure(status: Obj) -> PodFailure | None:
    name, waiting = status["name"], dig(status, "state", "waiting") or {}
    if waiting.get("reason") in _CANNOT_PULL:
        return PodFailure(Cause.CANNOT_PULL, name, image=status.get("image", ""))
    if waiting.get("reason") in _CANNOT_START:
        return PodFailure(Cause.CANNOT_START, name, message=waiting.get("message", ""))
    ended = last_end(status)
    exit_code = ended.get("exitCode", 0)
    if ended.get("reason") == "OOMKilled":
        return PodFailure(Cause.OUT_OF_MEMORY, name, exit_code=exit_code)
    lost_with_its_node = ended.get("reason") == "ContainerStatusUnknown"
    if (exit_code and not lost_with_its_node) or waiting.get("reason") == "CrashLoopBackOff":
        return PodFailure(Cause.EXITED, name, exit_code=exit_code, was_restarted=bool(status.get("restartCount")))
    return None


def container_statuses(pod: Obj) -> list[Obj]:
    """In the order in which the containers start."""
    return [*(dig(pod, "status", "initContainerStatuses") or ()), *(dig(pod, "status", "containerStatuses") or ())]


def is_evicted(pod: Obj) -> bool:
    return bool(dig(pod, "status", "reason") == "Evicted")


def last_end(status: Obj) -> Obj:
    """How a container ended most recently. Empty if it never has."""
    return dig(status, "state", "terminated") or dig(status, "lastState", "terminated") or {}
