"""Which workload a pod belongs to. ReplicaSets and Jobs are named after their owners, which saves reading them."""

from typing import NamedTuple

from kube.objects import Obj, controller_of, labels_of

_HASH_LABELS = {"pod-template-hash": "Deployment", "rollouts-pod-template-hash": "Rollout"}
_GROUPS = {
    **dict.fromkeys(("ReplicaSet", "Deployment", "StatefulSet", "DaemonSet"), "apps"),
    **dict.fromkeys(("Job", "CronJob"), "batch"),
    "Rollout": "argoproj.io",
}


class Owner(NamedTuple):
    kind: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.name}"


def owner_of(pod: Obj) -> Owner:
    """A pod that nothing controls stands for itself, and for all whose names are generated from the same prefix."""
    reference, metadata = controller_of(pod), pod["metadata"]
    if reference is None:
        return Owner("Pod", (metadata.get("generateName") or "").rstrip("-") or metadata.get("name") or "")
    kind, name = reference.get("kind", ""), reference.get("name", "")
    group = reference.get("apiVersion", "").rpartition("/")[0]
    if group and _GROUPS.get(kind, group) != group:
        return Owner(f"{kind}.{group}", name)  # another project's kind of the same name
    prefix, _, suffix = name.rpartition("-")
    if kind == "ReplicaSet":
        labels = labels_of(pod)
        for label, parent in _HASH_LABELS.items():
            if labels.get(label) == suffix:
                return Owner(parent, prefix)
    if kind == "Job" and _is_scheduled_time(suffix):
        return Owner("CronJob", prefix)
    return Owner(kind, name)


def _is_scheduled_time(suffix: str) -> bool:
    """A CronJob appends the minutes since 1970, which are well above a date such as 20260101."""
    return len(suffix) == 8 and suffix.isdigit() and suffix >= "25000000"
