"""What kubectl makes of its text: a patch, or objects that are overridden and in order."""

from collections.abc import Iterator
from typing import Any

from controller.installer.klang import data, writing
from controller.installer.klang.values import CallFailed
from controller.installer.klang.writing import Step
from kube import manifests
from kube.objects import Obj, dig, packed
from kube.text import shorten

# Whatever others depend on comes before them.
_ORDER = (
    *("Namespace", "NetworkPolicy", "ResourceQuota", "LimitRange", "PodSecurityPolicy", "PodDisruptionBudget"),
    *("ServiceAccount", "Secret", "ConfigMap", "StorageClass", "PersistentVolume", "PersistentVolumeClaim"),
    *("CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding", "Service"),
    *("DaemonSet", "Pod", "ReplicationController", "ReplicaSet", "Deployment", "HorizontalPodAutoscaler"),
    *("StatefulSet", "Job", "CronJob", "Ingress", "APIService"),
)
_RANKS = {kind: rank for rank, kind in enumerate(_ORDER)}
_MOST_REMARKS = 10


def encoded(manifest: str, overrides: str) -> tuple[list[bytes], list[str]]:
    """The objects as JSON, which takes a tenth of their memory, and remarks on overrides that had no effect."""
    remarks: list[str] = []
    return list(map(packed, to_apply(manifest, overrides, remarks))), remarks[:_MOST_REMARKS]


def encoded_patch(text: str) -> bytes:
    match list(data.documents(text)):
        case [dict() | list() as body]:
            return packed(body)
    raise CallFailed("-p must give one patch, as JSON or YAML")


def to_apply(manifest: str, overrides: str, remarks: list[str]) -> list[Obj]:
    documents = data.documents(manifests.with_final_newline(manifest))
    objects = [obj for document in documents for obj in _expanded(document)]
    updates: dict[str, list[Obj]] = {}
    for override in _overrides(overrides, remarks):
        updates.setdefault(_identity(override), []).append(override["update"])
    present = set(map(_identity, objects))
    remarks += [f"the override for {shorten(each, 200)} matches no object" for each in updates if each not in present]
    meter, results = data.Meter(), []
    for obj in objects:
        for update in updates.get(_identity(obj), ()):
            for path, leaf in _leaves(meter.copy(update), ()):
                try:
                    writing.put(obj, path, leaf)
                except CallFailed as failure:
                    remarks.append(shorten(f"part of the override for {_identity(obj)} was skipped: {failure}", 400))
        results.append(_checked(obj))
    return sorted(results, key=lambda obj: (_RANKS.get(obj["kind"], len(_RANKS)), obj["kind"]))


def _expanded(document: Any) -> Iterator[Obj]:
    if _checked(document)["kind"].endswith("List") and isinstance(document.get("items", ""), list | None):
        for item in document["items"] or ():
            yield from _expanded(item)
    else:
        yield document


def _checked(document: Any) -> Obj:
    if not isinstance(document, dict):
        raise CallFailed("it is not a Kubernetes manifest; apply takes the content, not a file name or a URL")
    for field in ("apiVersion", "kind"):
        if not (isinstance(document.get(field), str) and document[field]):
            raise CallFailed(f"a document has no {field}")
    return document


def _overrides(stream: str, remarks: list[str]) -> Iterator[Obj]:
    meter = data.Meter()
    for index, piece in enumerate(data.split(stream)):
        try:
            if isinstance(dig(override := data.from_yaml(piece), "update"), dict):
                yield meter.copy(override)
        except CallFailed as failure:
            remarks.append(f"override {index} was skipped: {failure}")


def _identity(obj: Obj) -> str:
    return " ".join(map(repr, (obj.get("apiVersion"), obj.get("kind"), dig(obj, "metadata", "name"))))


def _leaves(value: Any, path: tuple[Step, ...]) -> Iterator[tuple[tuple[Step, ...], Any]]:
    if isinstance(value, dict):
        for key, child in value.items():
            yield from _leaves(child, (*path, Step(key.replace("\\.", "."))))
    elif isinstance(value, list):
        for position, child in enumerate(value):
            yield from _leaves(child, (*path, Step(str(position), position)))
    else:
        yield path, value
