"""Releasing the claims that field managers hold on injected fields.

What the webhook adds belongs to no manager. A direct write, upstream's or our own, leaves an entry
in `managedFields`, which makes the user's next server-side apply fail with a conflict.
"""

from controller.runtime.cleanup import RESTORER
from kube.client import Client
from kube.errors import Conflict
from kube.objects import Key, Obj, dig, version_of
from webhook.injection.agents.lightrun import upstream
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.target import WORKLOADS

UNBLOCKER = "kubegraft-unblock"


def has_claims(workload: Obj) -> bool:
    return _remaining(workload) != _entries(workload)


def has_our_claims(workload: Obj) -> bool:
    return any(entry.get("manager") == RESTORER for entry in _entries(workload))


def has_our_partition(workload: Obj) -> bool:
    return any(entry.get("manager") == UNBLOCKER for entry in _entries(workload))


def release(client: Client, workload: Obj, attempts: int = 8) -> Obj:
    """Drop those claims, changing nothing else."""
    if not has_claims(workload):
        return workload
    resource, key = WORKLOADS[workload["kind"]], Key.of(workload)
    metadata = {
        "managedFields": _remaining(workload) or [{}],  # an empty list would be read as "leave them alone"
        "resourceVersion": version_of(workload),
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
    entries = upstream.managed_fields_without_it(LightrunJavaAgent, workload)
    return [entry for entry in entries if entry.get("manager") != RESTORER]
