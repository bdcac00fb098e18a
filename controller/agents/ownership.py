"""Releasing the claims that field managers hold on injected fields.

What the webhook adds belongs to no manager. Upstream wrote with patches of its own, and as long as
its entries stay in `managedFields`, the user's next server-side apply fails with a conflict.
"""

import json

from kube.client import Client
from kube.errors import Conflict
from kube.objects import Key, Obj, dig
from webhook.injection import jvm_options
from webhook.injection.names import ARGUMENT_ANNOTATION, VARIABLE_ANNOTATION
from webhook.injection.workloads import WORKLOADS, template_of, template_path

# The name for our own rare direct writes to a workload, whose claims are released straight after.
RESTORER = "kubegraft-restore"
# The first is misspelt in every upstream release.
_APPLIERS = ("lightrun-conrtoller", "lightrun-controller")
# Upstream's second write went under its binary's name, which many other operators share.
_SHARED_NAME = "manager"


def has_leftovers(workload: Obj) -> bool:
    return _remaining(workload) != _entries(workload)


def has_own_claims(workload: Obj) -> bool:
    return any(entry.get("manager") == RESTORER for entry in _entries(workload))


def release(client: Client, workload: Obj, attempts: int = 8) -> Obj:
    """Drop those claims, changing nothing else."""
    if not has_leftovers(workload):
        return workload
    resource, key = WORKLOADS[workload["kind"]], Key.of(workload)
    metadata = {
        "managedFields": _remaining(workload) or [{}],  # an empty list would be read as "leave them alone"
        "resourceVersion": workload["metadata"]["resourceVersion"],
    }
    try:
        return client.patch(resource, key, {"metadata": metadata})
    except Conflict:
        # Likely, straight after a change of template: the rollout is writing status.
        if attempts == 1:
            raise
        return release(client, client.get(resource, key), attempts - 1)


def _entries(workload: Obj) -> list[Obj]:
    return dig(workload, "metadata", "managedFields") or []


def _remaining(workload: Obj) -> list[Obj]:
    remaining = []
    for entry in _entries(workload):
        manager = entry.get("manager")
        if manager in (*_APPLIERS, RESTORER):
            continue
        if manager == _SHARED_NAME and entry.get("operation") == "Update" and _was_upstreams(workload):
            fields = entry.get("fieldsV1") or {}
            for path in _injected_paths(workload):
                fields = _without(fields, path)
            if not fields:
                continue
            entry = {**entry, "fieldsV1": fields}
        remaining.append(entry)
    return remaining


def _was_upstreams(workload: Obj) -> bool:
    """Without this, `manager` is some other operator that set the variable itself."""
    return any(entry.get("manager") in _APPLIERS for entry in _entries(workload))


def _injected_paths(workload: Obj) -> list[list[str]]:
    paths = [["f:metadata", "f:annotations", f"f:{name}"] for name in (VARIABLE_ANNOTATION, ARGUMENT_ANNOTATION)]
    pod = [f"f:{step}" for step in (*template_path(workload), "spec")]
    for container in dig(template_of(workload), "spec", "containers") or ():
        for entry in container.get("env") or ():
            if any(jvm_options.agent_arguments(entry.get("value"))):
                paths.append([*pod, "f:containers", _item(container["name"]), "f:env", _item(entry["name"])])
    return paths


def _item(name: str) -> str:
    return "k:" + json.dumps({"name": name}, separators=(",", ":"))


def _without(fields: Obj, path: list[str]) -> Obj:
    """A field set without one subtree, and without the parents that then own nothing but themselves."""
    first, *rest = path
    if first not in fields:
        return fields
    child = _without(fields[first], rest) if rest else {}
    if rest and (child is fields[first] or child.keys() - {"."}):
        return fields if child is fields[first] else {**fields, first: child}
    return {key: value for key, value in fields.items() if key != first}
