"""The pieces of objects that a server and a UI have alike.

The API server's defaults are spelt out, so that what it stores can be compared for equality.
"""

from dataclasses import dataclass
from typing import Any

from controller.skywalking.parts.names import BUDGETS, INGRESSES, Naming
from crds.skywalking.deployed import DeployedSpec
from crds.skywalking.stored import filled, stored_form
from kube.objects import Key, Obj
from kube.resources import DEPLOYMENTS, SERVICES, Resource


@dataclass(frozen=True)
class Objects:
    """Of one owner."""

    naming: Naming
    owner: Key

    def child(self, resource: Resource, component: str, annotations: dict[str, str] | None = None, **body: Any) -> Obj:
        metadata = {"labels": self.naming.labels(self.owner, component), "annotations": annotations}
        identity = {"apiVersion": resource.api_version, "kind": resource.kind}
        return identity | {"metadata": self.naming.key(self.owner, resource)._asdict() | filled(metadata)} | body

    def template(self, spec: DeployedSpec, component: str, container: Obj, **pod: Any) -> Obj:
        apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": self._selector}
        preferred = {"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": apart}]}
        common = {
            "name": self.naming.app,
            "imagePullPolicy": "IfNotPresent",
            "resources": stored_form(spec.resources) if spec.resources else {},
        }
        pod |= {
            "affinity": {"podAntiAffinity": preferred},
            "containers": [filled(common | container)],
            "nodeSelector": spec.node_selector,
            "tolerations": [stored_form(each) for each in spec.tolerations],
            "imagePullSecrets": [stored_form(each) for each in spec.image_pull_secrets],
        }
        return {"metadata": {"labels": self.naming.labels(self.owner, component)}, "spec": filled(pod)}

    def deployment(self, spec: DeployedSpec, template: Obj, notes: dict[str, str], **more: Any) -> Obj:
        rollout = {"replicas": spec.instances, "minReadySeconds": 5, "selector": self._selector, "template": template}
        return self.child(DEPLOYMENTS, "deployment", notes, spec=rollout | filled(more))

    def service(self, spec: DeployedSpec, ports: list[Obj]) -> Obj:
        given = spec.service.template
        ours = {"type": given.type or "ClusterIP", "selector": self.naming.selector(self.owner), "ports": ports}
        return self.child(SERVICES, "service", spec=stored_form(given) | ours)

    def budget(self, spec: DeployedSpec) -> Obj | None:
        if spec.instances < 2 or not spec.pod_disruption_budget.enabled:
            return None
        # A pod that is not ready serves nobody, so it need not hold up a drain.
        budget = {"maxUnavailable": 1, "selector": self._selector, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
        return self.child(BUDGETS, "budget", spec=budget)

    def ingress(self, spec: DeployedSpec, port: int) -> Obj | None:
        given = spec.service.ingress
        if not given.host:
            return None
        backend = {"service": {"name": self.naming.key(self.owner).name, "port": {"number": port}}}
        rules = [{"host": given.host, "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}]
        fields = {
            "ingressClassName": given.ingress_class_name,
            "rules": rules,
            "tls": [stored_form(each) for each in given.tls],
        }
        return self.child(INGRESSES, "ingress", given.annotations, spec=filled(fields))

    @property
    def _selector(self) -> Obj:
        return {"matchLabels": self.naming.selector(self.owner)}


def service_port(name: str, port: int, target: int | str) -> Obj:
    return {"name": name, "port": port, "targetPort": target, "protocol": "TCP"}


def container_port(name: str, port: int) -> Obj:
    return {"name": name, "containerPort": port, "protocol": "TCP"}


def config_map_volume(name: str, config_map: str, **source: Any) -> Obj:
    return {"name": name, "configMap": {"name": config_map, "defaultMode": 0o644, **source}}
