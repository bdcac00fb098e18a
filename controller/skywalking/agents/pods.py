"""A pod that asks for SkyWalking's agent, cut down to what a status or an explanation needs."""

from dataclasses import dataclass
from datetime import datetime

from kube.objects import Key, Obj, Reason, annotations_of, dig, is_deleting, labels_of, time_at
from kube.owners import owner_of
from kube.pods import Cause, container_failure, container_statuses
from webhook.injection.agents.skywalking import names
from webhook.injection.agents.skywalking.agent import SkyWalkingAgent
from webhook.injection.agents.skywalking.variables import may_have_backend
from webhook.injection.apply import Injection
from webhook.injection.target import Target, named


@dataclass(frozen=True, slots=True)
class AskingPod:
    key: Key
    workload: str
    labels: dict[str, str]
    settings: dict[str, str]
    ended_at: datetime | None
    """Set for a pod that has ended because its installer failed."""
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
    cannot_start: bool
    """Whether that container could not even be created."""

    @classmethod
    def of(cls, pod: Obj) -> "AskingPod | None":
        """None for one that does not ask, is going, or has ended for a reason other than its installer."""
        # The kubelet gives a pod a reason when it ends one itself: by eviction, or as its node shuts down.
        if not names.asks_for_agent(labels_of(pod)) or is_deleting(pod) or dig(pod, "status", "reason"):
            return None
        key, target, annotations = Key.of(pod), Target.of(pod), annotations_of(pod)
        found, statuses = SkyWalkingAgent.find(target, None), container_statuses(pod)
        installer = named(statuses, found.installer["name"]) if found and found.installer else None
        is_installed = dig(installer, "state", "terminated", "exitCode") == 0
        failed = container_failure(installer) if installer and not is_installed else None
        has_ended = dig(pod, "status", "phase") in ("Failed", "Succeeded")
        ended_at = time_at(installer, "state", "terminated", "finishedAt") if has_ended and failed else None
        if has_ended and not ended_at:
            return None
        loading = (each for each in statuses if found and each["name"] in found.mounts and not each.get("ready"))
        failure = next(filter(None, map(container_failure, loading)), None)
        return cls(
            key=key,
            workload=str(owner_of(pod)),
            labels=labels_of(pod),
            settings=names.settings_of(pod),
            ended_at=ended_at,
            is_marked=names.is_marked(pod),
            revision=annotations.get(names.REVISION_ANNOTATION, "") if found else "",
            error=annotations.get(names.ERROR_ANNOTATION, ""),
            has_backend=found is None or _may_have_backend(target, found),
            is_installed=is_installed,
            installer_failure=Reason("InstallerFailed", failed.describe(key)) if failed else None,
            failure=Reason("PodFailing", failure.describe(key)) if failure else None,
            cannot_start=failure is not None and failure.cause is Cause.CANNOT_START,
        )


def _may_have_backend(target: Target, found: Injection) -> bool:
    injected = (each for each in target.containers if each["name"] in found.mounts)
    return any(may_have_backend(each, target, found.mounts[each["name"]][0]["mountPath"]) for each in injected)
