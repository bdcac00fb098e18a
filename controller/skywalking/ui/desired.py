"""The objects that a UI calls for. Its pod template is SWCK's, so that taking one over restarts nothing."""

from controller.skywalking.parts.names import BUDGETS, INGRESSES, OF_UI
from controller.skywalking.parts.objects import Objects, config_map_volume, container_port, service_port
from crds.skywalking.server import ADMIN, REST, host_of
from crds.skywalking.ui import UiSpec
from kube import manifests
from kube.objects import Key, Obj, dig
from kube.resources import CONFIG_MAPS, DEPLOYMENTS, SERVICES, Resource

_PAGE, _SERVICE_PORT = "page", 80
_PORTS = {"booster": 8080, "horizon": 8081}
_HORIZON_FILE = "horizon.yaml"


def objects(
    ui: Key, spec: UiSpec, template: Obj, notes: dict[str, str], service: Obj | None = None
) -> dict[Resource, Obj | None]:
    """In the order of writing. `service` is the one that exists."""
    make, data = Objects(OF_UI, ui), files(ui, spec)
    return {
        CONFIG_MAPS: make.child(CONFIG_MAPS, "configmap", data=data) if data else None,
        SERVICES: make.service(spec, [service_port(_PAGE, _SERVICE_PORT, _target_port(spec, service))]),
        DEPLOYMENTS: make.deployment(spec, template, notes),
        BUDGETS: make.budget(spec),
        INGRESSES: make.ingress(spec, _SERVICE_PORT),
    }


def pod_template(ui: Key, spec: UiSpec) -> Obj:
    port, volumes = _PORTS[spec.flavour], []
    probe = {
        "httpGet": {"path": "/", "port": port, "scheme": "HTTP"},
        "initialDelaySeconds": 10,
        "periodSeconds": 30,
        "timeoutSeconds": 10,
        "successThreshold": 1,
        "failureThreshold": 3,
    }
    container: Obj = {
        "image": spec.effective_image,
        "ports": [container_port(_PAGE, port)],
        "livenessProbe": probe,
        "readinessProbe": probe,
    }
    if spec.flavour == "booster":
        container["env"] = [{"name": "SW_OAP_ADDRESS", "value": _backend(ui, spec)}]
    else:
        items = [{"key": _HORIZON_FILE, "path": _HORIZON_FILE}]
        volumes = [
            config_map_volume("horizon-config", OF_UI.key(ui, CONFIG_MAPS).name, items=items),
            {"name": "horizon-data", "emptyDir": {}},
        ]
        container["volumeMounts"] = [
            {
                "name": "horizon-config",
                "mountPath": f"/app/{_HORIZON_FILE}",
                "subPath": _HORIZON_FILE,
                "readOnly": True,
            },
            {"name": "horizon-data", "mountPath": "/data"},
        ]
    return Objects(OF_UI, ui).template(spec, "deployment", container, volumes=volumes)


def files(ui: Key, spec: UiSpec) -> dict[str, str]:
    """Horizon refuses a key that it does not know, and its keys come and go. So all else is left to its defaults."""
    if spec.flavour == "booster":
        return {}
    backend = _backend(ui, spec)
    settings = {
        "server": {"host": "0.0.0.0", "port": _PORTS["horizon"]},
        "oap": {
            "queryUrl": backend,
            "adminUrl": spec.admin_address or f"http://{host_of(ui)}:{ADMIN}",
            "zipkinUrl": spec.zipkin_address or f"{backend.rstrip('/')}/zipkin",
        },
    }
    return {_HORIZON_FILE: spec.config or manifests.dump(settings)}


def default_backend(ui: Key) -> str:
    return f"http://{host_of(ui)}:{REST}"


def _backend(ui: Key, spec: UiSpec) -> str:
    return spec.address or default_backend(ui)


def _target_port(spec: UiSpec, service: Obj | None) -> int | str:
    """From a change of flavour on, by name. That reaches the old pods and the new, whose numbers differ."""
    port = _PORTS[spec.flavour]
    targets = [each.get("targetPort") for each in dig(service, "spec", "ports") or () if each.get("name") == _PAGE]
    return _PAGE if targets and targets != [port] else port
