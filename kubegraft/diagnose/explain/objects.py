"""From KIND/NAME to the object that is to be explained."""

import re

import click

from crds.catalog import DEFINITIONS
from kube.client import Client
from kube.errors import KubeError
from kube.objects import Key, Obj, controller_of
from kube.resources import JOBS, PODS, REPLICA_SETS, Resource
from kubegraft.diagnose.states import RESOURCES, names_of
from kubegraft.suggestions import closest
from webhook.injection.target import WORKLOADS

_OWNED = (PODS, REPLICA_SETS, JOBS)
_NATIVE = {resource.kind: resource for resource in (*WORKLOADS.values(), *_OWNED)}
_SHORT = {
    "deploy": "Deployment",
    "sts": "StatefulSet",
    "ds": "DaemonSet",
    "cj": "CronJob",
    "po": "Pod",
    "rs": "ReplicaSet",
}
_BY_NAME = {
    **{name: resource for resource in (*_NATIVE.values(), *RESOURCES) for name in names_of(resource)},
    **{short: _NATIVE[kind] for short, kind in _SHORT.items()},
    **{short: each.resource for kind in DEFINITIONS.values() for each in kind for short in each.short_names},
}


def parse(words: tuple[str, ...]) -> tuple[Resource, str]:
    kind, _, name = "/".join(words).partition("/")
    if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?", name):
        raise click.UsageError("name one object as KIND/NAME, such as deployment/checkout")
    if kind.lower() not in _BY_NAME:
        guess = closest(kind, _BY_NAME)
        kinds = ", ".join(resource.kind.lower() for resource in (*_NATIVE.values(), *RESOURCES))
        hint = f"did you mean {guess}?" if guess else f"choose from {kinds}"
        raise click.UsageError(f"{kind!r} is not a kind that kubegraft knows; {hint}")
    return _BY_NAME[kind.lower()], name


def fetch(client: Client, resource: Resource, key: Key) -> Obj:
    """The object; or, for a pod, ReplicaSet or Job, the workload that it comes from."""
    # A Job's pod is the furthest from its workload. The limit is for owners that form a ring.
    for _ in range(3):
        obj = client.find(resource, key)
        if obj is None:
            where = f" in namespace {key.namespace}" if resource.namespaced else ""
            raise KubeError(f"there is no {resource.kind} {key.name}{where}")
        if resource not in _OWNED:
            return obj
        owner = controller_of(obj) or {}
        if owner.get("kind") not in _NATIVE:
            break
        resource, key = _NATIVE[owner["kind"]], Key(key.namespace, owner["name"])
    raise KubeError(f"{resource.kind} {key.name} is never injected: it comes from none of {', '.join(WORKLOADS)}")
