"""The objects that a spec calls for."""

from controller.skywalking.parts.names import BUDGETS, INGRESSES, OF_SERVER
from controller.skywalking.parts.objects import Objects
from controller.skywalking.server.ports import service_ports
from controller.skywalking.server.template import DEFAULT_STARTUP_SECONDS
from crds.skywalking.server import GRPC, REST, host_of
from crds.skywalking.server.spec import OapServerSpec
from kube.objects import Key, Obj
from kube.resources import DEPLOYMENTS, ROLE_BINDINGS, ROLES, SERVICE_ACCOUNTS, SERVICES, Resource

ISTIO_ANNOTATION = "istio-setup-command"
# For scheduling a pod and pulling its image.
_SECONDS_BEFORE_START = 300


def objects(
    server: Key, spec: OapServerSpec, template: Obj, notes: dict[str, str], service: Obj | None = None
) -> dict[Resource, Obj | None]:
    """In the order of writing, so that pods find their account. `service` is the one that exists."""
    make = Objects(OF_SERVER, server)
    return {
        SERVICE_ACCOUNTS: make.child(SERVICE_ACCOUNTS, "rbac"),
        ROLES: make.child(ROLES, "rbac", rules=_rules(spec)),
        ROLE_BINDINGS: make.child(ROLE_BINDINGS, "rbac", **binding(server, ROLES, OF_SERVER.key(server).name)),
        SERVICES: make.service(spec, service_ports(spec, service)),
        DEPLOYMENTS: make.deployment(spec, template, notes, progressDeadlineSeconds=_progress_deadline(spec)),
        BUDGETS: make.budget(spec),
        INGRESSES: make.ingress(spec, REST),
    }


def binding(server: Key, role: Resource, name: str) -> Obj:
    return {
        "roleRef": {"apiGroup": role.group, "kind": role.kind, "name": name},
        "subjects": [{"kind": SERVICE_ACCOUNTS.kind, **OF_SERVER.key(server)._asdict()}],
    }


def istio_command(server: Key, spec: OapServerSpec) -> str:
    """How to make Istio send its access logs here, if the server is set up to analyse them."""
    if not any(entry.name == "SW_ENVOY_METRIC_ALS_HTTP_ANALYSIS" for entry in spec.config):
        return ""
    return (
        "istioctl install --set profile=demo"
        f" --set meshConfig.defaultConfig.envoyAccessLogService.address={host_of(server)}:{GRPC}"
        " --set meshConfig.enableEnvoyAccessLogService=true"
    )


def _rules(spec: OapServerSpec) -> list[Obj]:
    """Instances find one another through their pods."""
    reads_config_maps = any((each.name, each.value) == ("SW_CONFIGURATION", "k8s-configmap") for each in spec.config)
    resources = ["pods", "configmaps"] if reads_config_maps else ["pods"]
    return [{"apiGroups": [""], "resources": resources, "verbs": ["get", "list", "watch"]}]


def _progress_deadline(spec: OapServerSpec) -> int | None:
    """A Deployment must not give up on a pod that is still within its time. By itself it waits ten minutes."""
    startup = spec.startup_timeout_seconds or DEFAULT_STARTUP_SECONDS
    return startup + _SECONDS_BEFORE_START if startup > DEFAULT_STARTUP_SECONDS else None
