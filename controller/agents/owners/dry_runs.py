"""Finding out, by dry run, whether pods are admitted with the agent. The webhook must not get one refused."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain

from controller.agents.owners.failed_creates import POD_CONTROLLERS, FailedCreate
from controller.agents.pods import CachedPod
from controller.agents.precheck import Refusal, compare_pods, pod_from
from kube.client import Client, Selection
from kube.objects import Key, Obj, annotations_of, controller_of, labels_of, with_metadata
from kube.resources import PODS
from webhook.injection.agents.base import Agent
from webhook.injection.apply import apply
from webhook.injection.decision import restore
from webhook.injection.installers import DEFAULT_SECURITY
from webhook.injection.labels import DISABLED, INJECTION_LABEL
from webhook.injection.plan import plan
from webhook.injection.pods import as_submitted
from webhook.injection.reasons import CannotInject
from webhook.injection.target import Target, template_of

# Fixed, so that a refusal reads the same every time.
_NAME = "kubegraft-dry-run"
# StatefulSets and DaemonSets add these to what their template has.
_CONTROLLERS_LABELS = (
    "controller-revision-hash",
    "pod-template-generation",
    "statefulset.kubernetes.io/pod-name",
    "apps.kubernetes.io/pod-index",
)


def successor(pod: Obj, kind: type[Agent]) -> Obj:
    """A stored pod as its owner would submit the next."""
    pod, owner = as_submitted(pod, kind), controller_of(pod)
    metadata = {
        "namespace": pod["metadata"]["namespace"],
        "name": _NAME,
        "labels": labels_of(pod),
        "annotations": annotations_of(pod),
        "ownerReferences": [owner | {"blockOwnerDeletion": False}] if owner else [],
    }
    spec = {name: value for name, value in pod["spec"].items() if name not in ("ephemeralContainers", "nodeName")}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def with_first_labels(client: Client, pod: Obj) -> Obj:
    """Those that its controller gives a new pod. Something may have changed this one's since."""
    owner = controller_of(pod) or {}
    resource = POD_CONTROLLERS.get(owner.get("kind", ""))
    controller = resource and client.find(resource, Key(Key.of(pod).namespace, owner["name"]))
    if not controller:
        return pod
    added = {key: value for key, value in labels_of(pod).items() if key in _CONTROLLERS_LABELS}
    return pod | {"metadata": pod["metadata"] | {"labels": labels_of(template_of(controller)) | added}}


def refusal_in(
    client: Client, namespace: str, agent: Agent, selected: CachedPod | None, failed_creates: Sequence[FailedCreate]
) -> Refusal | None:
    """Why a namespace would refuse some pod with the agent, and admit it without."""
    pods = chain(_refused(client, agent, failed_creates), _typical(client, namespace, type(agent), selected))
    return next(filter(None, (_refusal(client, pod, agent) for pod in pods)), None)


def _refused(client: Client, agent: Agent, failed_creates: Sequence[FailedCreate]) -> Iterator[Obj]:
    for controller in (each.controller for each in failed_creates):
        if obj := client.find(POD_CONTROLLERS[controller.kind], controller.key):
            pod = pod_from(obj)
            if agent.matches_pod(labels_of(pod)) and not Target.of(pod).has_opted_out:
                yield pod


def _typical(client: Client, namespace: str, kind: type[Agent], selected: CachedPod | None) -> Iterator[Obj]:
    """A pod that has been admitted meets the namespace's policies, which a made-up one may not."""
    pod: Obj | None = client.find(PODS, selected.key) if selected else None
    pod = pod or next(iter(next(client.pages(Selection(PODS, namespace), first=1))["items"]), None)
    yield successor(pod, kind) if pod else _stand_in(namespace)


def _stand_in(namespace: str) -> Obj:
    """For a namespace without pods. It meets Pod Security 'restricted'; where it is refused, nothing is learnt."""
    amounts = {"cpu": "100m", "memory": "128Mi"}
    container = {"name": "app", "image": "app", "securityContext": DEFAULT_SECURITY, "resources": {"limits": amounts}}
    metadata = {"namespace": namespace, "name": _NAME}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}


def _refusal(client: Client, pod: Obj, agent: Agent) -> Refusal | None:
    """Whether a pod is refused with the agent, and only then. The webhook takes no part, as it may be holding back."""
    target = Target.of(without_webhook(restore(pod, [type(agent)])))
    additions = agent.additions(target, None)
    if not target.containers_matching(additions.containers):
        additions = replace(additions, containers=())
    try:
        injected = apply(target.obj, plan(agent, additions, target))
    except CannotInject:
        return None
    found = compare_pods(client, injected, target.obj)
    return found if found and found.is_agents_fault else None


def without_webhook(pod: Obj) -> Obj:
    return with_metadata(pod, "labels", {INJECTION_LABEL: DISABLED})
