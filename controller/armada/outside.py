"""The objects that a release has outside its namespace.

When a namespace is deleted, Helm's record goes at the same time as everything else, and usually
before helm has read it. The resource outlives it, so the resource's status keeps a list.
"""

from collections.abc import Iterable, Iterator

from controller.armada.helm.manifest import belongs_to, is_kept
from controller.armada.helm.record import Contents
from controller.runtime.context import Context
from controller.runtime.failures import Cancelled
from crds.armada.status import OutsideObject
from kube.client import Client
from kube.discovery import Discovery
from kube.errors import Forbidden
from kube.objects import Key
from kube.resources import EVENTS


def outside_objects(discovery: Discovery, namespace: str, contents: Contents) -> Iterator[OutsideObject]:
    types = {(each.api_version, each.kind) for each in contents.objects}
    resources = {each: discovery.resource(*each) for each in types}
    for each in contents.objects:
        if (resource := resources[each.api_version, each.kind]) and each not in contents.kept:
            home = (each.namespace or namespace) if resource.namespaced else ""
            if home != namespace:
                yield OutsideObject(api_version=each.api_version, kind=each.kind, namespace=home, name=each.name)


def is_terminating(operator: Client, namespace: str) -> bool:
    """Found out by a dry run, which takes no right to read namespaces."""
    probe = {"metadata": {"generateName": "probe-", "namespace": namespace}, "involvedObject": {"namespace": namespace}}
    try:
        operator.dry_run().create(EVENTS, probe)
    except Forbidden as error:
        return any(cause.get("reason") == "NamespaceTerminating" for cause in error.details.get("causes") or ())
    return False


def remove(client: Client, release: Key, objects: Iterable[OutsideObject], context: Context) -> list[str]:
    """Gives those that the client may not remove."""
    discovery, left = Discovery(client), []
    for each in objects:
        if context.cancelled():
            raise Cancelled
        resource, key = (
            discovery.in_group(each.api_version.rpartition("/")[0], each.kind),
            Key(each.namespace, each.name),
        )
        try:
            live = client.find(resource, key) if resource else None
            if resource and live and belongs_to(live, release) and not is_kept(live):
                client.delete(resource, key, uid=live["metadata"]["uid"])
        except Forbidden:
            left.append(f"{each.kind.lower()}/{each.name}" + (f" in {each.namespace}" if each.namespace else ""))
    return left
