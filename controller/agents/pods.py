"""What is cached of every pod of a workload: which injection it runs, and how it is doing."""

from collections.abc import Hashable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import takewhile
from sys import intern

from controller.agents.workloads import WorkloadKey
from crds.rollout import Failure
from kube.objects import Key, Obj, condition_of, controller_of, created_at, dig, is_deleting, labels_of, time_at
from kube.pods import Cause, container_failure, container_statuses, is_evicted
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.find import config_map_owner
from webhook.injection.compare import injection_digest
from webhook.injection.target import Target, named

NOT_SUCCEEDED = "status.phase!=Succeeded"
# The kubelet restarts a container at once the first time, and calls the second failure a crash loop.
LOOPING_RESTARTS = 2


@dataclass(frozen=True, slots=True, kw_only=True)
class CachedPod:
    key: Key
    uid: str
    workload: WorkloadKey
    agent: str
    injection: str
    """As `injection_digest` gives it."""
    template_hash: str
    """Its controller's name for the template, in a StatefulSet."""
    mounts_config_map: bool
    created: datetime
    started: datetime | None
    """When a kubelet had taken it on, and the init containers before the installer were done."""
    is_ready: bool
    since: datetime
    """When it last became ready, or stopped being so."""
    is_finished: bool
    is_pending: bool
    installer_name: str
    installing_since: datetime | None
    installer_failure: Failure | None
    crash: Failure | None
    """Of any other container. It may be running again, and may have been for a long time."""
    last_exit: datetime | None

    @classmethod
    def of(cls, kind: type[LightrunAgent], pod: Obj) -> "CachedPod | None":
        workload = workload_of(pod)
        if workload is None or is_deleting(pod) or is_evicted(pod):
            return None
        target, key, phase = Target.of(pod), Key.of(pod), dig(pod, "status", "phase")
        found = kind.find(target, None) if kind.agent_in(target) else None
        statuses, ready = container_statuses(pod), condition_of(pod, "Ready") or {}
        installer = named(statuses, kind.names.installer) if found and found.installer else None
        image = dig(found.installer, "image") if found else ""
        crashes = (_crash(key, each) for each in statuses if each is not installer and phase != "Failed")
        exits = (time_at(each, "lastState", "terminated", "finishedAt") for each in statuses)
        return cls(
            key=key,
            uid=pod["metadata"]["uid"],
            workload=workload,
            agent=intern(found.agent) if found else "",
            injection=intern(injection_digest(found)),
            template_hash=intern(labels_of(pod).get("controller-revision-hash", "")),
            mounts_config_map=bool(config_map_owner(kind.names, target)),
            created=created_at(pod),
            started=_installers_turn(pod, installer),
            is_ready=ready.get("status") == "True",
            since=time_at(ready, "lastTransitionTime") or created_at(pod),
            is_finished=phase == "Failed",
            is_pending=phase == "Pending",
            installer_name=kind.names.installer,
            installing_since=time_at(installer, "state", "running", "startedAt"),
            installer_failure=_installer_failure(key, image, installer) if installer and phase != "Running" else None,
            crash=next(filter(None, crashes), None),
            last_exit=max(filter(None, exits), default=None),
        )

    @property
    def is_running_well(self) -> bool:
        return self.is_ready and not (self.is_finished or self.installer_failure or self.installing_since)

    @property
    def is_crashing(self) -> bool:
        """As against unready for some other reason, with a crash in its past."""
        is_recent = self.last_exit is None or self.last_exit >= self.since - timedelta(minutes=1)
        return self.crash is not None and not self.is_ready and is_recent

    def index_terms(self) -> list[Hashable]:
        return [self.workload, *([Key(self.key.namespace, self.agent)] if self.agent else [])]


def workload_of(pod: Obj) -> WorkloadKey | None:
    """ReplicaSets and Jobs are named after their owners, which saves watching them."""
    owner, namespace = controller_of(pod) or {}, Key.of(pod).namespace
    kind, (prefix, _, suffix) = owner.get("kind", ""), owner.get("name", "").rpartition("-")
    if kind in ("StatefulSet", "DaemonSet"):
        return _shared_key(kind, namespace, owner["name"])
    if kind == "ReplicaSet" and suffix == labels_of(pod).get("pod-template-hash"):
        return _shared_key("Deployment", namespace, prefix)
    if kind == "Job" and suffix.isdigit():
        return _shared_key("CronJob", namespace, prefix)
    return None


@lru_cache(maxsize=64)
def _shared_key(kind: str, namespace: str, name: str) -> WorkloadKey:
    """A workload's pods tend to come one after another, and there may be tens of thousands."""
    return WorkloadKey(intern(kind), Key(namespace, name))


def _installers_turn(pod: Obj, installer: Obj | None) -> datetime | None:
    earlier = takewhile(lambda each: each is not installer, dig(pod, "status", "initContainerStatuses") or ())
    ends = (time_at(each, "state", "terminated", "finishedAt") for each in earlier)
    return max(filter(None, [time_at(pod, "status", "startTime"), *ends]), default=None)


def _installer_failure(pod: Key, image: str, status: Obj) -> Failure | None:
    failure = container_failure(status)
    if failure is None or dig(status, "state", "terminated", "exitCode") == 0:
        return None
    if failure.cause is Cause.CANNOT_PULL:
        message = f"pod {pod.name} cannot pull {image}; check spec.initContainer.image and the pod's pull secrets"
        return _evidence("InstallerImagePullFailed", message, pod, status)
    installer = f"the installer of pod {pod.name}"
    if failure.cause is Cause.CANNOT_START:
        return _evidence("InstallerFailed", f"{installer} cannot start: {failure.message}", pod, status)
    if failure.exit_code:
        message = f"{installer} exited with status {failure.exit_code}"
        return _evidence("InstallerFailed", message, pod, status)
    return None


def _crash(pod: Key, status: Obj) -> Failure | None:
    ended, container = _last_end(status), f"container {status['name']} of pod {pod.name}"
    if ended.get("reason") == "OOMKilled":
        return _evidence("PodsOutOfMemory", f"{container} was killed for lack of memory", pod, status)
    backing_off = dig(status, "state", "waiting", "reason") == "CrashLoopBackOff"
    if backing_off or (status.get("restartCount", 0) >= LOOPING_RESTARTS and not _has_completed(status)):
        how = f" with status {ended['exitCode']}" if "exitCode" in ended else ""
        message = f"{container} keeps exiting{how}"
        return _evidence("PodsCrashing", message, pod, status)
    return None


def _has_completed(status: Obj) -> bool:
    """An init container may need several tries. It counts as ready once it has succeeded."""
    return bool(status.get("ready") and dig(status, "state", "terminated"))


def _evidence(code: str, message: str, pod: Key, status: Obj) -> Failure:
    ended = _last_end(status)
    return Failure(
        reason=code,
        message=message,
        pod=pod.name,
        container=status["name"],
        exit_code=ended.get("exitCode"),
        last_state=ended.get("reason") or dig(status, "state", "waiting", "reason") or "",
    )


def _last_end(status: Obj) -> Obj:
    return dig(status, "state", "terminated") or dig(status, "lastState", "terminated") or {}
