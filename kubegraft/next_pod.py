"""The pod that an object would have next, going by the pod template that it holds."""

from collections.abc import Iterator
from typing import Any

from kube.objects import Obj, dig, labels_of
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.base import Agent
from webhook.injection.labels import DISABLED, INJECTION_LABEL
from webhook.injection.pods import as_submitted, would_select

# A CronJob's template is three fields down, and a PyTorchJob's or a RayCluster's no further than four.
_DEPTH = 4

Steps = tuple[str | int, ...]


def pod_templates(obj: Obj) -> Iterator[tuple[Steps, Obj]]:
    """Each with its path. Other projects' kinds keep theirs in many places, so this goes by the shape."""
    if (obj.get("apiVersion"), obj.get("kind")) == ("v1", "Pod"):
        yield (), obj
    elif obj.get("apiVersion") != "v1" or obj.get("kind") == "ReplicationController":
        yield from _search(obj.get("spec"), ("spec",))


def _search(value: Any, steps: Steps) -> Iterator[tuple[Steps, Obj]]:
    if len(steps) > 1 and isinstance(dig(value, "spec", "containers"), list):
        yield steps, value
    elif len(steps) <= _DEPTH and isinstance(value, dict | list):
        for step, inner in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _search(inner, (*steps, step))


def next_pod(owner: Obj, template: Obj, namespace: str) -> Obj:
    """It lacks what the owner's controller and admission would add."""
    metadata = (template.get("metadata") or {}) | {"namespace": namespace}
    if template is not owner:
        name = str(dig(owner, "metadata", "name") or "")
        reference = {"apiVersion": str(owner.get("apiVersion")), "kind": str(owner.get("kind")), "name": name}
        metadata["ownerReferences"] = [reference | {"controller": True}]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": template.get("spec")}


def without_admitted_agents(pod: Obj) -> Obj:
    """Without any of those that it was given as it was created."""
    for kind in AGENT_KINDS:
        pod = as_submitted(pod, kind)
    return pod


def own_labels(obj: Obj) -> dict[str, str]:
    """A file may hold anything in their place."""
    labels = labels_of(obj)
    return labels if isinstance(labels, dict) else {}


def is_out_of_reach(agent: Agent, *objects: Obj) -> bool:
    """Whether an agent's workloadSelector matches a pod that has no template of ours, or that pod's owner."""
    labels = list(map(own_labels, objects))
    has_opted_out = any(each.get(INJECTION_LABEL) == DISABLED for each in labels)
    return not has_opted_out and any(would_select(agent, each) for each in labels)
