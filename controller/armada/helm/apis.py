"""Where the objects of a manifest live, and which of their kinds are no longer served."""

from collections.abc import Iterable

from controller.armada.helm.manifest import ObjectName
from controller.armada.helm.record import Replacements
from kube.discovery import Discovery
from kube.objects import Obj
from kube.resources import Resource


def locate(discovery: Discovery, obj: Obj, namespace: str) -> Resource | None:
    """Its resource, if that is served. The object is given the namespace in which Helm puts it."""
    if resource := discovery.resource(obj["apiVersion"], obj["kind"]):
        obj["metadata"]["namespace"] = (obj["metadata"].get("namespace") or namespace) if resource.namespaced else ""
    return resource


def replacements_for(discovery: Discovery, objects: Iterable[ObjectName]) -> Replacements:
    """A kind that has only lost a version still has its objects. An API that does not answer raises."""
    found = {}
    for api_version, kind in {(each.api_version, each.kind) for each in objects}:
        if not discovery.resource(api_version, kind):
            other = discovery.in_group(api_version.rpartition("/")[0], kind)
            found[api_version, kind] = other.api_version if other else ""
    return found
