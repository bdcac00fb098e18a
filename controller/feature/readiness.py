"""Whether one object is ready, and the little of it that is worth keeping in memory."""

from sys import intern
from typing import NamedTuple

from crds.armada import CHART
from kube.objects import Key, Obj, condition_of, dig, is_stale, labels_of
from kube.resources import Resource
from kube.rollout import Rollout

HELM_RELEASES = Resource("helm.toolkit.fluxcd.io", "v2", "HelmRelease", "helmreleases")
RELEASES = (HELM_RELEASES, CHART.resource)
"""The kinds that can be a Feature's release."""

# These get a Ready condition sooner or later, so one that has none yet has not started.
_REPORT_READY = ("Pod", "GrafanaDashboard", *(resource.kind for resource in RELEASES))
_MAX_REASON = 100


class CachedObject(NamedTuple):
    namespace: str
    name: str
    labels: tuple[str, ...]
    """Each as key=value."""
    problem: str
    """Completes a sentence about the object. Empty if it is ready."""

    @classmethod
    def of(cls, obj: Obj) -> "CachedObject":
        key = Key.of(obj)
        labels = tuple(intern(f"{name}={value}") for name, value in labels_of(obj).items())
        return cls(intern(key.namespace), key.name, labels, intern(problem_of(obj)))

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


def problem_of(obj: Obj) -> str:
    if obj["apiVersion"].startswith("apps/") and obj["kind"] in ("Deployment", "StatefulSet", "DaemonSet"):
        return _too_few_pods(Rollout.of(obj))
    return _unready_condition(obj)


def _too_few_pods(rollout: Rollout) -> str:
    if not rollout.observed:
        return "has a change that its controller has not seen yet"
    if not rollout.desired:
        return "is meant to run no pods"
    return "" if rollout.has_ready_pods else f"has {rollout.ready} of {rollout.desired} pods ready"


def _unready_condition(obj: Obj) -> str:
    if (condition := condition_of(obj, "Ready")) is None:
        return "has no Ready condition yet" if obj["kind"] in _REPORT_READY else ""
    if condition.get("status") != "True":
        # Never the message: Flux quotes Helm's errors there, and those quote values.
        reason = str(condition.get("reason") or "")[:_MAX_REASON]
        return f"is not Ready ({reason})" if reason else "is not Ready"
    # Upstream's ArmadaCharts give the generation only beside their conditions.
    if is_stale(obj, condition.get("observedGeneration", dig(obj, "status", "observedGeneration"))):
        return "was Ready only before its latest change"
    return ""
