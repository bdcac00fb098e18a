"""What is cached of every pod: which injection it runs, and how it is doing."""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import takewhile
from sys import intern
from typing import Literal, NamedTuple, TypeVar, cast

import orjson

from controller.agents.workloads import AgentKey, WorkloadKey
from crds.rollout import Failure
from kube.objects import Key, Obj, condition_of, created_at, dig, is_deleting, labels_of, packed, time_at
from kube.owners import owner_of
from kube.pods import Cause, container_failure, container_statuses, is_evicted, last_end
from webhook.injection.agents.lightrun.find import config_map_owner
from webhook.injection.agents.lightrun.installer import secret_of
from webhook.injection.agents.lightrun.kinds import LIGHTRUN_KINDS, LightrunKind
from webhook.injection.agents.skywalking.names import INSTALLER_ANNOTATION as SKYWALKING_INSTALLER
from webhook.injection.apply import Injection
from webhook.injection.compare import injection_digest
from webhook.injection.select import CLUSTER_PREFIX, agent_key
from webhook.injection.target import WORKLOADS, Target, named

NOT_SUCCEEDED = "status.phase!=Succeeded"
# The kubelet restarts a container at once the first time, and calls the second failure a crash loop.
LOOPING_RESTARTS = 2
# After a run of this length, the kubelet forgets a container's earlier failures.
GOOD_RUN = timedelta(minutes=10)


T = TypeVar("T", bound=Hashable)


class Admitted(NamedTuple):
    """The agent that a pod was given as it was created."""

    agent: str
    revision: str
    """Its `pod_revision`."""
    is_whole: bool
    """False if a later webhook has left the pod unable to load it."""


@dataclass(frozen=True, slots=True)
class PodTerm:
    """An index term. The key is an agent's, a Secret's, or only a namespace."""

    fact: Literal["admitted with", "reads copy", "lacks template", "fails through workloadRef"]
    key: Key
    kind: LightrunKind | None = None
    """The agent's."""


@dataclass(frozen=True, slots=True, kw_only=True)
class CachedPod:
    """As one kind of agent sees it: the injection, the installer and the crash are that kind's concern."""

    agent_kind: LightrunKind | None
    """None if it has no agent of that kind."""
    others: tuple["CachedPod", ...] = ()
    """As the other kinds see it of which it has an agent."""
    key: Key
    uid: str
    workload: WorkloadKey
    labels_json: bytes
    agent: str
    """The one that it has from its template."""
    injection: str
    """As `injection_digest` gives it."""
    admitted: Admitted | None
    copy: str
    """The copy of a cluster agent's Secret that it reads."""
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
    installing_since: datetime | None
    installer_failure: Failure | None
    crash: Failure | None
    """Of a container that the agent may answer for. It may be running again, and may have been for a long time."""
    last_exit: datetime | None
    is_looping: bool
    """Whether a container exits again and again, as against once in a long life."""

    @classmethod
    def of(cls, pod: Obj) -> "CachedPod | None":
        """As the first kind sees it of which it has an agent. Most pods have one at most, and take no more room."""
        if is_deleting(pod) or is_evicted(pod):
            return None
        target = Target.of(pod)
        injections = {
            kind: each for kind in LIGHTRUN_KINDS if kind.agent_in(target) and (each := kind.find(target, None))
        }
        first, *others = [cls._view(kind, target, injections) for kind in injections] or [cls._view(None, target, {})]
        return replace(first, others=tuple(others)) if others else first

    @classmethod
    def _view(cls, kind: LightrunKind | None, target: Target, injections: dict[LightrunKind, Injection]) -> "CachedPod":
        pod, found = target.obj, injections[kind] if kind else None
        key, phase = Key.of(pod), dig(pod, "status", "phase")
        statuses, ready = container_statuses(pod), condition_of(pod, "Ready") or {}
        installer = named(statuses, found.installer["name"]) if found and found.installer else None
        image = dig(found.installer, "image") if found else ""
        revision = target.annotations.get(kind.pod_annotation) if kind else None
        admitted = _shared(Admitted(found.agent, revision, found.is_whole)) if found and revision else None
        from_template = None if admitted else found
        evidence = _crash if phase != "Failed" else _failed_run
        excused = _not_to_answer_for(found, injections.values(), target) if found else ()
        suspects = (each for each in statuses if each["name"] not in excused and (admitted or phase != "Failed"))
        crashes = (evidence(key, each) for each in suspects)
        has_template = any(each.pod_annotation not in target.annotations for each in injections)
        exits = (time_at(each, "lastState", "terminated", "finishedAt") for each in statuses)
        return cls(
            agent_kind=kind,
            key=key,
            uid=pod["metadata"]["uid"],
            workload=workload_of(pod, is_from_injected_template=has_template),
            labels_json=_shared(packed(target.labels)),
            agent=intern(from_template.agent) if from_template else "",
            injection=intern(injection_digest(from_template)),
            admitted=admitted,
            copy=intern(secret_of(kind.names, found))
            if kind and found and found.agent.startswith(CLUSTER_PREFIX)
            else "",
            template_hash=intern(labels_of(pod).get("controller-revision-hash", "")),
            mounts_config_map=bool(kind and config_map_owner(kind.names, target)),
            created=created_at(pod),
            started=_installers_turn(pod, installer),
            is_ready=ready.get("status") == "True",
            since=time_at(ready, "lastTransitionTime") or created_at(pod),
            is_finished=phase == "Failed",
            is_pending=phase == "Pending",
            installing_since=time_at(installer, "state", "running", "startedAt"),
            installer_failure=_installer_failure(key, image, installer) if installer and phase != "Running" else None,
            crash=next(filter(None, crashes), None),
            last_exit=max(filter(None, exits), default=None),
            is_looping=any(map(_is_looping, statuses)),
        )

    def views(self) -> tuple["CachedPod", ...]:
        return self, *self.others

    def seen_by(self, kind: LightrunKind) -> "CachedPod":
        if self.agent_kind is kind or self.agent_kind is None:
            return self
        return next((each for each in self.others if each.agent_kind is kind), None) or replace(
            self,
            agent_kind=None,
            others=(),
            agent="",
            injection="",
            admitted=None,
            copy="",
            mounts_config_map=False,
            installing_since=None,
            installer_failure=None,
        )

    @property
    def installer_name(self) -> str:
        return self.agent_kind.names.installer if self.agent_kind else ""

    @property
    def is_running_well(self) -> bool:
        return self.is_ready and not (self.is_finished or self.installer_failure or self.installing_since)

    @property
    def is_crashing(self) -> bool:
        """As against unready for some other reason, with a crash in its past."""
        is_recent = self.last_exit is None or self.last_exit >= self.since - timedelta(minutes=1)
        return self.crash is not None and not self.is_ready and is_recent

    @property
    def revision(self) -> str:
        """The one that it has loaded."""
        return self.admitted.revision if self.admitted and self.admitted.is_whole else ""

    def was_admitted_with(self, revision: str) -> bool:
        return self.admitted is not None and self.admitted.revision == revision

    @property
    def has_no_template(self) -> bool:
        """Whether its owner is of a kind whose templates kubegraft does not inject."""
        return self.workload.kind not in WORKLOADS

    def labels(self) -> dict[str, str]:
        labels: dict[str, str] = orjson.loads(self.labels_json)
        return labels

    def index_terms(self) -> list[Hashable]:
        terms: list[Hashable] = [self.workload]
        if self.has_no_template and not self.is_finished:
            terms.append(PodTerm("lacks template", Key(self.key.namespace, "")))
        if self.agent_kind:
            terms += {term for view in self.views() for term in view._agent_terms()}
        return terms

    def _agent_terms(self) -> Iterator[Hashable]:
        namespace, kind = self.key.namespace, self.agent_kind
        assert kind
        yield kind
        if self.agent:
            yield AgentKey(kind, agent_key(namespace, self.agent))
            if self.workload.kind == "Rollout" and (self.installer_failure or self.is_crashing):
                yield PodTerm("fails through workloadRef", agent_key(namespace, self.agent), kind)
        elif self.admitted:
            yield PodTerm("admitted with", agent_key(namespace, self.admitted.agent), kind)
        if self.copy and not self.is_finished:
            yield PodTerm("reads copy", Key(namespace, self.copy))


def _not_to_answer_for(own: Injection, injections: Collection[Injection], pod: Target) -> set[str]:
    """The containers whose crashes say nothing about an agent: the installers, and those that load only another."""
    installers = {each.installer["name"] for each in injections if each.installer}
    installers.add(pod.annotations.get(SKYWALKING_INSTALLER, ""))
    return installers | {name for each in injections for name in each.options if name not in own.options}


def workload_of(pod: Obj, *, is_from_injected_template: bool = False) -> WorkloadKey:
    kind, name = owner_of(pod)
    prefix, _, suffix = name.rpartition("-")
    # Only a CronJob's template is injected, so this Job was made from one by hand.
    if kind == "Job" and is_from_injected_template and suffix.isdigit():
        kind, name = "CronJob", prefix
    return _shared(WorkloadKey(intern(kind), Key(Key.of(pod).namespace, name)))


def _shared(value: T) -> T:
    """An equal value that is in memory already. A workload's pods tend to come together, and may be thousands."""
    return cast(T, _remembered(value))


@lru_cache(maxsize=256, typed=True)
def _remembered(value: Hashable) -> Hashable:
    return value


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
    ended, container = last_end(status), f"container {status['name']} of pod {pod.name}"
    if ended.get("reason") == "OOMKilled":
        return _evidence("PodsOutOfMemory", f"{container} was killed for lack of memory", pod, status)
    if _is_backing_off(status) or _has_restarted_often(status):
        how = f" with status {ended['exitCode']}" if "exitCode" in ended else ""
        message = f"{container} keeps exiting{how}"
        return _evidence("PodsCrashing", message, pod, status)
    return None


def _is_looping(status: Obj) -> bool:
    started, finished = (time_at(last_end(status), field) for field in ("startedAt", "finishedAt"))
    ran_well = started and finished and finished - started >= GOOD_RUN
    return not ran_well and (_is_backing_off(status) or _has_restarted_often(status))


def _is_backing_off(status: Obj) -> bool:
    return bool(dig(status, "state", "waiting", "reason") == "CrashLoopBackOff")


def _has_restarted_often(status: Obj) -> bool:
    return status.get("restartCount", 0) >= LOOPING_RESTARTS and not _has_completed(status)


def _failed_run(pod: Key, status: Obj) -> Failure | None:
    """Of a pod that is not restarted, such as a Job's."""
    failure = container_failure(status)
    if failure is None or not failure.exit_code:
        return None
    message = f"container {status['name']} of pod {pod.name} exited with status {failure.exit_code}"
    return _evidence("PodsCrashing", message, pod, status)


def _has_completed(status: Obj) -> bool:
    """An init container may need several tries. It counts as ready once it has succeeded."""
    return bool(status.get("ready") and dig(status, "state", "terminated"))


def _evidence(code: str, message: str, pod: Key, status: Obj) -> Failure:
    ended = last_end(status)
    return Failure(
        reason=code,
        message=message,
        pod=pod.name,
        container=status["name"],
        exit_code=ended.get("exitCode"),
        last_state=ended.get("reason") or dig(status, "state", "waiting", "reason") or "",
    )
