"""The pods of an object, whether they run what its template says, and how they are doing."""

from collections.abc import Iterator
from functools import cached_property

from crds.rollout import Failure
from kube import selectors
from kube.client import Client
from kube.errors import Forbidden
from kube.objects import Key, Obj, condition_holds, controller_of, dig
from kube.owners import Owner, owner_of
from kube.resources import JOBS, PODS
from kube.rollout import Rollout
from kubegraft.diagnose.checks import Check, failed, passed, skipped, some, warning
from kubegraft.diagnose.explain.fixes import Fixes
from kubegraft.diagnose.fleet.pods import PodState, failure_of, is_live
from kubegraft.diagnose.fleet.setup import Setup
from kubegraft.terminal import counted
from webhook.injection.agents.lightrun.kinds import LightrunKind
from webhook.injection.compare import injection_digest
from webhook.injection.reasons import Code
from webhook.injection.target import Target, is_workload


class OwnPods:
    """They are listed when first asked for, which may raise Forbidden. The newest comes first."""

    def __init__(self, client: Client, owner: Obj) -> None:
        self._client, self._owner = client, owner

    def all(self) -> list[Obj]:
        return self._listed

    def live(self) -> list[Obj]:
        return list(filter(is_live, self._listed))

    def states(self, setup: Setup) -> list[PodState]:
        """Of the live ones. There are none for a user who may not list them."""
        try:
            return [PodState.of(pod, setup) for pod in self.live()]
        except Forbidden:
            return []

    @cached_property
    def _listed(self) -> list[Obj]:
        owner = self._owner
        if (owner["apiVersion"], owner["kind"]) == ("v1", "Pod"):
            return [owner]
        labels = dig(owner, "spec", "selector", "matchLabels") if is_workload(owner) else None
        pods = self._client.items(PODS, Key.of(owner).namespace, labels=selectors.to_query(labels or {}))
        return sorted(filter(self._owns, pods), key=lambda pod: pod["metadata"]["creationTimestamp"], reverse=True)

    def _owns(self, pod: Obj) -> bool:
        kind, name, reference = self._owner["kind"], Key.of(self._owner).name, controller_of(pod) or {}
        group = self._owner["apiVersion"].rpartition("/")[0]
        if (reference.get("kind"), reference.get("name")) == (kind, name):
            return bool(reference["apiVersion"].rpartition("/")[0] == group)
        return owner_of(pod) in ((kind, name), *self._jobs)

    @cached_property
    def _jobs(self) -> list[Owner]:
        """A CronJob's. One that was started by hand has any name, so its pods do not tell."""
        if self._owner["kind"] != "CronJob":
            return []
        uid = self._owner["metadata"].get("uid")
        try:
            jobs = self._client.items(JOBS, Key.of(self._owner).namespace)
            return [Owner("Job", Key.of(job).name) for job in jobs if dig(controller_of(job), "uid") == uid]
        except Forbidden:
            return []


def pod_checks(pods: list[Obj], fixes: Fixes, kind: LightrunKind) -> Iterator[Check]:
    workload = fixes.workload
    injection = _digest(workload, kind)
    # Without an injection in the template, only the pods that still have one are our business.
    failures = (failure_of(pod, kind) for pod in pods if kind.agent_in(Target.of(pod)))
    faults = [fault_check(failure, fixes) for failure in failures if failure]
    if injection and (refused := Rollout.of(workload).refused):
        faults.append(
            failed("Pods", Code.PODS_REFUSED.value, refused.message, fixes.kubectl("describe", fixes.subject))
        )
    yield from faults[:1]

    if stale := sorted(Key.of(pod).name for pod in pods if _digest(pod, kind) != injection):
        what = "lack the current revision of the agent" if injection else "still have the agent"
        message = f"{len(stale)} of {counted(len(pods), 'pod')} {what}: {some(stale)}"
        yield warning("Pods", "RolloutPending", message, _way_to_replace(stale[0], fixes))
    elif injection and not pods and not faults:
        yield skipped("Pods", "it has none at the moment")
    elif injection and not faults:
        ready = sum(condition_holds(pod, "Ready") for pod in pods)
        yield passed(
            "Pods", f"{counted(len(pods), 'pod')} with the template's revision, {ready} ready and none failing"
        )


def fault_check(failure: Failure, fixes: Fixes) -> Check:
    subject = f"pod/{failure.pod}"
    words = ("logs", subject, "-c", failure.container) if failure.exit_code else ("describe", subject)
    return failed("Pods", failure.reason, failure.message, fixes.kubectl(*words))


def _digest(obj: Obj, kind: LightrunKind) -> str:
    return injection_digest(kind.find(Target.of(obj), None))


def _way_to_replace(pod: str, fixes: Fixes) -> str:
    rollout = Rollout.of(fixes.workload)
    if rollout.kind == "CronJob":
        return ""
    if rollout.on_delete:
        return fixes.kubectl("delete", f"pod/{pod}")
    return fixes.kubectl("rollout", "resume" if rollout.paused else "status", fixes.subject)
