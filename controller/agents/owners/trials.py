"""Finding out, by dry run, whether pods are admitted with the agent. The webhook must not get one refused."""

from dataclasses import replace

from controller.agents.precheck import Refusal, compare_pods
from kube.client import Client
from kube.objects import Obj, annotations_of, controller_of, labels_of, with_metadata
from webhook.injection.agents.base import Agent
from webhook.injection.agents.lightrun.installer import DEFAULT_SECURITY
from webhook.injection.apply import apply
from webhook.injection.decision import restore
from webhook.injection.labels import DISABLED, INJECTION_LABEL
from webhook.injection.plan import plan
from webhook.injection.pods import as_submitted
from webhook.injection.reasons import CannotInject
from webhook.injection.target import Target

# Fixed, so that a refusal reads the same every time.
_NAME = "kubegraft-dry-run"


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


def stand_in(namespace: str) -> Obj:
    """For a namespace without pods. It meets Pod Security 'restricted'; where it is refused, nothing is learnt."""
    amounts = {"cpu": "100m", "memory": "128Mi"}
    container = {"name": "app", "image": "app", "securityContext": DEFAULT_SECURITY, "resources": {"limits": amounts}}
    metadata = {"namespace": namespace, "name": _NAME}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}


def refusal(client: Client, pod: Obj, agent: Agent) -> Refusal | None:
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
