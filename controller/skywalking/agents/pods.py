"""A pod that asks for SkyWalking's agent, cut down to what a status or an explanation needs."""

from dataclasses import dataclass

from kube.objects import Key, Obj, Reason, annotations_of, dig, is_deleting, labels_of
from kube.owners import owner_of
from kube.pods import Cause, PodFailure, container_failure, container_statuses
from webhook.injection.agents.skywalking import names
from webhook.injection.agents.skywalking.agent import SkyWalkingAgent
from webhook.injection.target import Target, named


@dataclass(frozen=True, slots=True)
class AskingPod:
    key: Key
    workload: str
    labels: dict[str, str]
    settings: dict[str, str]
    is_leaving: bool
    is_marked: bool
    """Whether it has the agent, from us or from SWCK."""
    revision: str
    """Empty unless it has it from us."""
    error: str
    has_backend: bool
    """Whether anything in its spec may give the agent an address."""
    is_installed: bool
    installer_failure: Reason | None
    failure: Reason | None
    """Of a container that loads the agent."""

    @classmethod
    def of(cls, pod: Obj) -> "AskingPod | None":
        """None for one that does not ask, or that has ended for a reason other than its installer."""
        if not names.asks_for_agent(labels_of(pod)):
            return None
        key, target, annotations = Key.of(pod), Target.of(pod), annotations_of(pod)
        found, statuses = SkyWalkingAgent.find(target, None), container_statuses(pod)
        installer = named(statuses, found.installer["name"]) if found and found.installer else None
        is_installed = dig(installer, "state", "terminated", "exitCode") == 0
        failed = container_failure(installer) if installer and not is_installed else None
        has_ended = dig(pod, "status", "phase") in ("Failed", "Succeeded")
        if has_ended and not failed:
            return None
        loading = (each for each in statuses if found and each["name"] in found.mounts and not each.get("ready"))
        failure = next(filter(None, map(container_failure, loading)), None)
        return cls(
            key=key,
            workload=str(owner_of(pod)),
            labels=labels_of(pod),
            settings=names.settings_of(pod),
            is_leaving=has_ended or is_deleting(pod),
            is_marked=names.is_marked(pod),
            revision=annotations.get(names.REVISION_ANNOTATION, "") if found else "",
            error=annotations.get(names.ERROR_ANNOTATION, ""),
            has_backend=_may_have_backend(target),
            is_installed=is_installed,
            installer_failure=Reason("InstallerFailed", _described(key, failed)) if failed else None,
            failure=Reason("PodFailing", _described(key, failure)) if failure else None,
        )


def _may_have_backend(target: Target) -> bool:
    for container in target.containers:
        words = str([container.get(field) for field in ("env", "command", "args")])
        if container.get("envFrom") or names.BACKEND_VARIABLE in words or names.BACKEND_OPTION in words:
            return True
    return False


def _described(pod: Key, failure: PodFailure) -> str:
    container = f"container {failure.container} of pod {pod.name}"
    match failure.cause:
        case Cause.CANNOT_PULL:
            return f"{container} cannot pull {failure.image}"
        case Cause.OUT_OF_MEMORY:
            return f"{container} ran out of memory"
        case Cause.EXITED:
            logs = f"kubectl logs -n {pod.namespace} {pod.name} -c {failure.container}"
            return f"{container} exited with status {failure.exit_code}; see: {logs}"
    return f"{container} cannot start: {failure.message}"
