"""From KIND/NAME to the object that is to be explained."""

import re

import click

from crds.catalog import DEFINITIONS
from crds.cluster_agent import CLUSTER_AGENT
from kube.client import Client
from kube.discovery import Discovery
from kube.errors import Forbidden, KubeError
from kube.objects import Key, Obj, controller_of
from kube.resources import JOBS, PODS, REPLICA_SETS, Resource
from kubegraft.diagnose.fleet.traces import cluster_agent_traces
from kubegraft.diagnose.states import RESOURCES, names_of
from kubegraft.suggestions import closest
from webhook.injection.select import CLUSTER_PREFIX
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
    CLUSTER_PREFIX.rstrip("/"): CLUSTER_AGENT.resource,
}


class UnknownKind(click.UsageError):
    """The cluster may still serve it."""

    def __init__(self, kind: str, name: str) -> None:
        guess = closest(kind, _BY_NAME)
        kinds = ", ".join(resource.kind.lower() for resource in (*_NATIVE.values(), *RESOURCES))
        hint = f"did you mean {guess}?" if guess else f"choose from {kinds}"
        super().__init__(f"{kind!r} is not a kind that kubegraft knows; {hint}")
        self.kind, self.name = kind, name


def parse(words: tuple[str, ...]) -> tuple[Resource, str]:
    kind, _, name = "/".join(words).partition("/")
    if not re.fullmatch(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?", name):
        raise click.UsageError("name one object as KIND/NAME, such as deployment/checkout")
    if kind.lower() not in _BY_NAME:
        raise UnknownKind(kind, name)
    return _BY_NAME[kind.lower()], name


def served_as(client: Client, kind: str) -> Resource | None:
    """Another project's kind that may own pods, by any name that kubectl takes for it."""
    name, _, group = kind.lower().partition(".")
    for served in Discovery(client).everything():
        resource = served.resource
        is_meant = name in served.names and group in ("", resource.group, f"{resource.version}.{resource.group}")
        # Of Kubernetes' core kinds, only this one has pods.
        if is_meant and resource.namespaced and (resource.group or resource.kind == "ReplicationController"):
            return resource
    return None


def fetch(client: Client, resource: Resource, key: Key) -> Obj:
    """The object; or, for a pod, ReplicaSet or Job, the workload that it comes from if there is one."""
    try:
        asked_for = obj = client.find(resource, key)
    except Forbidden as error:
        if resource != CLUSTER_AGENT.resource:
            raise
        traces = cluster_agent_traces(client, key.namespace).get(CLUSTER_PREFIX + key.name, "")
        raise KubeError(f"{error}. {traces}") if traces else error from None
    if asked_for is None:
        where = f" in namespace {key.namespace}" if resource.namespaced else ""
        raise KubeError(f"there is no {resource.kind} {key.name}{where}")
    # A Job's pod is the furthest from its workload. The limit is for owners that form a ring.
    for _ in range(2):
        owner = (controller_of(obj) if obj and resource in _OWNED else None) or {}
        parent = _NATIVE.get(owner.get("kind", ""))
        if parent is None or parent.api_version != owner.get("apiVersion"):
            break
        resource, obj = parent, client.find(parent, Key(key.namespace, owner["name"]))
    return obj if obj and resource in WORKLOADS.values() else asked_for
