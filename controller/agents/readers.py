"""Whether a Secret is named where no cache shows it: in an older template from which pods may yet be made."""

from collections.abc import Iterator

import orjson

from kube.client import Client
from kube.objects import Key, Obj, condition_holds, dig
from kube.resources import CONTROLLER_REVISIONS, JOBS, REPLICA_SETS, STATEFUL_SETS
from kube.rollout import Rollout


def has_future_readers(client: Client, secret: Key) -> bool:
    name = orjson.dumps(secret.name)
    return any(name in orjson.dumps(template) for template in _older_templates(client, secret.namespace))


def _older_templates(client: Client, namespace: str) -> Iterator[Obj]:
    for job in client.items(JOBS, namespace):
        if not (condition_holds(job, "Complete") or condition_holds(job, "Failed")):
            yield job["spec"]["template"]
    for replica_set in client.items(REPLICA_SETS, namespace):
        if replica_set["spec"].get("replicas"):
            yield replica_set["spec"]["template"]
    for stateful_set in client.items(STATEFUL_SETS, namespace):
        rollout, current = Rollout.of(stateful_set), dig(stateful_set, "status", "currentRevision")
        makes_old_pods = rollout.desired and (rollout.partition or rollout.recreates_old_pods)
        if current and rollout.between_revisions and makes_old_pods:
            yield dig(client.find(CONTROLLER_REVISIONS, Key(namespace, current)), "data") or {}
