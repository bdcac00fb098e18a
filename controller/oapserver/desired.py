"""The objects that a spec calls for."""

from typing import Any

from controller.oapserver import names
from controller.oapserver.names import BUDGETS, INGRESSES, ROLE_BINDINGS, ROLES
from controller.oapserver.template import ADMIN, GRPC, MONITORING, REST, filled, stored_form
from crds.oapserver import releases
from crds.oapserver.spec import OapServerSpec
from kube.objects import Key, Obj
from kube.resources import DEPLOYMENTS, SERVICE_ACCOUNTS, SERVICES, Resource

ISTIO_ANNOTATION = "istio-setup-command"


def objects(server: Key, spec: OapServerSpec, template: Obj, notes: dict[str, str]) -> dict[Resource, Obj | None]:
    """In the order of writing, so that pods find their account and an Ingress holds nothing up. None is absent."""
    name = names.child_key(server).name

    def child(resource: Resource, component: str, annotations: dict[str, str] | None = None, **body: Any) -> Obj:
        metadata = {"labels": names.labels(server, component), "annotations": annotations}
        identity = {"apiVersion": resource.api_version, "kind": resource.kind}
        return identity | {"metadata": names.child_key(server)._asdict() | filled(metadata)} | body

    selector, ingress = {"matchLabels": names.selector(server)}, spec.service.ingress
    rollout = {"replicas": spec.instances, "minReadySeconds": 5, "selector": selector, "template": template}
    # A pod that is not ready serves nobody, so it need not hold up a drain.
    budget = {"maxUnavailable": 1, "selector": selector, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    budgeted = spec.instances > 1 and spec.pod_disruption_budget.enabled
    return {
        SERVICE_ACCOUNTS: child(SERVICE_ACCOUNTS, "rbac"),
        ROLES: child(ROLES, "rbac", rules=_rules(spec)),
        ROLE_BINDINGS: child(ROLE_BINDINGS, "rbac", **binding(server, ROLES, name)),
        SERVICES: child(SERVICES, "service", spec=_service(server, spec)),
        DEPLOYMENTS: child(DEPLOYMENTS, "deployment", notes, spec=rollout),
        BUDGETS: child(BUDGETS, "budget", spec=budget) if budgeted else None,
        INGRESSES: child(INGRESSES, "ingress", ingress.annotations, spec=_ingress(name, spec))
        if ingress.host
        else None,
    }


def binding(server: Key, role: Resource, name: str) -> Obj:
    return {
        "roleRef": {"apiGroup": role.group, "kind": role.kind, "name": name},
        "subjects": [{"kind": SERVICE_ACCOUNTS.kind, **names.child_key(server)._asdict()}],
    }


def istio_command(server: Key, spec: OapServerSpec) -> str:
    """How to make Istio send its access logs here, if the server is set up to analyse them."""
    if not any(entry.name == "SW_ENVOY_METRIC_ALS_HTTP_ANALYSIS" for entry in spec.config):
        return ""
    return (
        "istioctl install --set profile=demo"
        f" --set meshConfig.defaultConfig.envoyAccessLogService.address={names.address(server)}:{GRPC}"
        " --set meshConfig.enableEnvoyAccessLogService=true"
    )


def _rules(spec: OapServerSpec) -> list[Obj]:
    """Instances find one another through their pods."""
    reads_config_maps = any((each.name, each.value) == ("SW_CONFIGURATION", "k8s-configmap") for each in spec.config)
    resources = ["pods", "configmaps"] if reads_config_maps else ["pods"]
    return [{"apiGroups": [""], "resources": resources, "verbs": ["get", "list", "watch"]}]


def _service(server: Key, spec: OapServerSpec) -> Obj:
    given = spec.service.template
    kind = given.type or "ClusterIP"
    ports = {"rest": REST, "grpc": GRPC, "http-monitoring": MONITORING}
    # The admin API asks for no credentials, so it never goes on a Service that is reached from outside.
    if releases.at_least(spec, releases.FIRST_WITH_ADMIN_API) and kind == "ClusterIP" and not given.external_ips:
        ports["admin"] = ADMIN
    return stored_form(given) | {
        "type": kind,
        "selector": names.selector(server),
        "ports": [{"name": name, "port": port, "targetPort": port, "protocol": "TCP"} for name, port in ports.items()],
    }


def _ingress(service: str, spec: OapServerSpec) -> Obj:
    given = spec.service.ingress
    path = {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": service, "port": {"number": REST}}}}
    return filled(
        {
            "ingressClassName": given.ingress_class_name,
            "rules": [{"host": given.host, "http": {"paths": [path]}}],
            "tls": [stored_form(each) for each in given.tls],
        }
    )
