"""Owners of pods that have no template of ours. Only their pods have the label that agents select."""

from kube.objects import owner_reference
from kube.resources import PODS
from tests.support.lightrun import JAVA, workload
from tests.support.values import merged
from tests.support.waiting import eventually
from webhook.injection.target import template_of

PODS_BY_LABEL = {"podSelector": {"matchLabels": JAVA}}
# An operator's resource that keeps its templates in a list, and fills in the rest itself.
RAY = {
    "apiVersion": "ray.io/v1",
    "kind": "RayCluster",
    "metadata": {"name": "ray"},
    "spec": {"workerGroupSpecs": [{"template": {"metadata": {"labels": JAVA}, "spec": {"containers": [{}]}}}]},
}
ROLLOUTS_CRD = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "rollouts.argoproj.io"},
    "spec": {
        "group": "argoproj.io",
        "scope": "Namespaced",
        "names": {"kind": "Rollout", "plural": "rollouts"},
        "versions": [
            {
                "name": "v1alpha1",
                "served": True,
                "storage": True,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}},
            }
        ],
    },
}


def with_java_pods(*containers, name="app", kind="Deployment", replicas=1):
    app = workload(*containers, name=name, kind=kind, replicas=replicas)
    return merged(app, {"spec": {"template": {"metadata": {"labels": JAVA}}}})


def job(*containers, name="job"):
    template = merged(template_of(with_java_pods(*containers, name=name)), {"spec": {"restartPolicy": "Never"}})
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {"template": template}}


def argo_rollout(*containers, name="canary"):
    return with_java_pods(*containers, name=name) | {"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout"}


def start_rollout(space, rollout):
    """No Argo Rollouts controller runs, so this also makes the ReplicaSet that it would."""
    space.apply(ROLLOUTS_CRD)
    stored, name = eventually(lambda: space.create(rollout)), rollout["metadata"]["name"]
    spec = merged(rollout["spec"], {"template": {"metadata": {"labels": {"rollouts-pod-template-hash": "5c"}}}})
    metadata = {"name": f"{name}-5c", "ownerReferences": [owner_reference(stored)]}
    space.create({"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": metadata, "spec": spec})
    eventually(lambda: space.items(PODS, labels=f"app={name}"))
