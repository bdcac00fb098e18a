"""The controller's writes to workloads and pods.

A nudge is an empty patch that makes the API server run admission. It can undo nobody's deploy and
owns no field. It states the version that it was decided on, and fails with a conflict on any other.
"""

from collections.abc import Sequence

import jsonpatch

from controller.agents import ownership
from controller.agents.pods import CachedPod
from controller.agents.workloads import CachedWorkload
from controller.runtime.cleanup import RESTORER
from kube.client import Client, Patch
from kube.objects import Key, Obj, version_of
from kube.resources import PODS
from webhook.injection import decision
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.base import AgentKind
from webhook.injection.labels import MARKER_LABEL
from webhook.injection.step import Nudge, step_annotation
from webhook.injection.target import WORKLOADS


def send(client: Client, workload: CachedWorkload, nudge: Nudge) -> Obj:
    kind = workload.agent_kind
    metadata: Obj = {"resourceVersion": workload.version}
    if nudge is Nudge.FINISH:
        metadata["annotations"] = {step_annotation(kind): None}  # the webhook may no longer see this workload
    return client.writing_as(nudge.manager(kind)).patch(workload.resource, workload.key, {"metadata": metadata})


def tidy(client: Client, workload: CachedWorkload) -> Obj:
    """Bring only its metadata into line."""
    if workload.has_claims:
        return ownership.release(client, client.get(workload.resource, workload.key))
    return client.patch(workload.resource, workload.key, {})


def restore(client: Client, obj: Obj, kinds: Sequence[AgentKind] = AGENT_KINDS) -> Obj:
    """Take agents out without the webhook, which may be gone. This is the one write that edits a template."""
    client, resource, key = client.writing_as(RESTORER), WORKLOADS[obj["kind"]], Key.of(obj)
    obj = ownership.release(client, obj)
    if operations := jsonpatch.make_patch(obj, decision.restore(obj, kinds)).patch:
        # Stating the version makes the API server refuse the patch if the workload has changed meanwhile.
        unchanged = {"op": "replace", "path": "/metadata/resourceVersion", "value": version_of(obj)}
        return ownership.release(client, client.patch(resource, key, [unchanged, *operations], Patch.JSON))
    return obj


def hand_to_webhook(client: Client, workload: CachedWorkload) -> Obj:
    """Mark an injection that is not ours, in a namespace that is not enabled, so that the webhook can remove it."""
    client = client.writing_as(RESTORER)
    ownership.release(client, client.get(workload.resource, workload.key))
    marked = client.patch(workload.resource, workload.key, {"metadata": {"labels": {MARKER_LABEL: "true"}}})
    return ownership.release(client, marked)


def set_partition(client: Client, workload: CachedWorkload, *, present: bool) -> Obj:
    """A partition of 0 restarts nothing, but makes a StatefulSet replace a lost pod from its current template.

    Its field manager shows that it is ours, so that it can be taken out again.
    """
    changes = {
        "metadata": {"resourceVersion": workload.version},
        "spec": {"updateStrategy": {"rollingUpdate": {"partition": 0} if present else None}},
    }
    return client.writing_as(ownership.UNBLOCKER).patch(workload.resource, workload.key, changes)


def delete(client: Client, pod: CachedPod) -> bool:
    """The UID keeps it off the pod's successor, which has the same name."""
    return client.delete(PODS, pod.key, uid=pod.uid)
