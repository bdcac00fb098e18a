"""Features, and stand-ins for the things that they check."""

import re

from crds.feature import FEATURE, FEATURE_SET
from kube.client import Patch
from kube.discovery import Discovery
from kube.objects import Key, condition_of
from kube.resources import CRDS, PODS
from kubegraft.sandbox.installation import NAMESPACE
from tests.support.waiting import eventually

FLUX = "helm.toolkit.fluxcd.io"
RBAC = "rbac.authorization.k8s.io"
OFF = {"enabled": False}
DETECTED = {"enabled": True, "managed": False, "ready": True}
MANAGED = {"enabled": True, "managed": True, "ready": True}


def unready(note, *, managed=True):
    return {"enabled": True, "managed": managed, "ready": False, "note": note}


def plain(obj):
    """The status fields that upstream has too."""
    return {key: value for key, value in obj["status"].items() if key not in ("conditions", "observedGeneration")}


def open_watches(metrics):
    lines = re.findall(r'^kubegraft_feature_watches\{resource="(.*)"\} (.*)$', metrics, re.M)
    return {resource: float(count) for resource, count in lines if float(count)}


def passes(metrics, kind="Feature"):
    return sum(map(float, re.findall(rf'^kubegraft_reconciles_total\{{kind="{kind}",.*\}} (.*)$', metrics, re.M)))


def api(api_version, kind):
    group, _, version = api_version.rpartition("/")
    return {"group": group, "version": version, "kind": kind}


def crd(group, kind, version="v1", scope="Namespaced"):
    """A kind with no controller, whose status a test writes."""
    plural = f"{kind.lower()}s"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    served = {"name": version, "served": True, "storage": True, "subresources": {"status": {}}, "schema": schema}
    return {
        "apiVersion": CRDS.api_version,
        "kind": CRDS.kind,
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {"group": group, "scope": scope, "names": {"kind": kind, "plural": plural}, "versions": [served]},
    }


class Catalogue:
    """One test's Features. They are cluster-scoped, so names and labels start with its namespace's."""

    def __init__(self, space):
        self.space, self.client = space, space.client
        self._undo = []

    def name(self, short):
        return f"{self.space.name}-{short}"

    def check(self, app, api_version="v1", kind="ConfigMap", **more):
        return api(api_version, kind) | {"selector": {"app": self.name(app)}, **more}

    def feature(self, name, *workloads, resources=(), requires=(), within="set", **spec):
        spec |= {
            "featureSet": self.name(within),
            "requirements": {"features": [self.name(each) for each in requires]},
            "readinessChecks": {"workloads": list(workloads), "resources": list(resources)},
        }
        return self._described(FEATURE, name, spec)

    def feature_set(self, name="set", required=()):
        chart = {"name": "chart", "version": "1", "sourceRef": {"name": "source"}}
        spec = {"chart": chart, "requiredFeatures": [self.name(each) for each in required]}
        return self._described(FEATURE_SET, name, spec)

    def thing(self, app, api_version="v1", kind="ConfigMap", name=None, **fields):
        metadata = {"name": name or app, "labels": {"app": self.name(app)}}
        return self.space.create({"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields})

    def workload(self, app, kind="Deployment", name=None, pod=None, **spec):
        labels = {"pods-of": name or app}
        containers = [{"name": "app", "image": "app"}]
        template = {"metadata": {"labels": labels}, "spec": {"containers": containers, **(pod or {})}}
        spec |= {"selector": {"matchLabels": labels}, "template": template}
        return self.thing(app, "apps/v1", kind, name, spec=spec)

    def run_pods(self, name, ready="True"):
        """Do the kubelet's part. The real controllers then work out the workload's status."""
        for pod in eventually(lambda: self.space.items(PODS, labels=f"pods-of={name}")):
            status = {"phase": "Running", "conditions": [{"type": "Ready", "status": ready}]}
            self.client.patch(PODS, Key.of(pod), {"status": status}, Patch.STRATEGIC, "status")

    def release_labels(self, feature, within="set"):
        return {"app.kubernetes.io/component": self.name(feature), "app.kubernetes.io/part-of": self.name(within)}

    def release(self, feature, ready="True", *, name=None, within="set"):
        metadata = {"name": name or feature, "labels": self.release_labels(feature, within)}
        release = self.space.create({"apiVersion": f"{FLUX}/v2", "kind": "HelmRelease", "metadata": metadata})
        return self.report(release, ready) if ready else release

    def report(self, obj, ready):
        generation = self.space.get(obj)["metadata"]["generation"]
        condition = {"type": "Ready", "status": ready, "observedGeneration": generation, "reason": "Tried"}
        condition["message"] = "password=hunter2"
        return self.space.patch(obj, {"status": {"conditions": [condition]}}, subresource="status")

    def own(self, obj):
        """Create a cluster-scoped object that goes when the test ends."""
        created = self.space.create(obj)
        self._undo.append(obj)
        return created

    def serve(self, definition):
        self.own(definition)
        spec = definition["spec"]
        api_version = f"{spec['group']}/{spec['versions'][0]['name']}"
        eventually(lambda: Discovery(self.client).resource(api_version, spec["names"]["kind"]))
        return definition

    def grant(self, group, plural, verbs=("list", "watch")):
        """Let the controller read a kind. Returns the ClusterRole."""
        common = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": self.space.name}}
        rule = {"apiGroups": [group], "resources": [plural], "verbs": list(verbs)}
        role = self.own(common | {"kind": "ClusterRole", "rules": [rule]})
        reference = {"apiGroup": RBAC, "kind": "ClusterRole", "name": self.space.name}
        account = {"kind": "ServiceAccount", "name": "kubegraft-controller", "namespace": NAMESPACE}
        self.own(common | {"kind": "ClusterRoleBinding", "roleRef": reference, "subjects": [account]})
        return role

    def expect(self, obj, fields, reason=None, message=""):
        """Wait for exactly these status fields, and return the Ready condition."""

        def check():
            current = self.space.get(obj)
            ready = condition_of(current, "Ready") or {}
            assert plain(current) == fields, (obj["metadata"]["name"], current["status"])
            assert ready["observedGeneration"] == current["metadata"]["generation"]
            assert ready["reason"] == (reason or ready["reason"]), ready
            assert message in ready["message"]
            return ready

        return eventually(check)

    def condition(self, obj, kind, reason):
        def check():
            condition = condition_of(self.space.get(obj), kind) or {}
            assert condition.get("reason") == reason, condition
            return condition

        return eventually(check)

    def close(self):
        for obj in reversed(self._undo):
            self.space.delete(obj, wait=False)
        for obj in self._undo:
            self.space.delete(obj)

    def _described(self, definition, name, spec):
        resource, spec = definition.resource, {"title": name, "description": name, **spec}
        metadata = {"name": self.name(name)}
        return self.own({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": spec})
