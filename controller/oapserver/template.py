"""The pod template of a server.

Any change to what this produces restarts every OAP pod at the next upgrade, so a golden test pins it.
The API server's defaults are spelt out, so that what it stores can be compared for equality.
"""

from collections.abc import Iterable

from controller.oapserver import names
from controller.oapserver.storage import StorageConnection
from crds.model import Model
from crds.oapserver import releases
from crds.oapserver.spec import OapServerSpec, Variable
from kube.objects import Key, Obj, dig
from kube.quantity import millis
from kube.selectors import to_query

GRPC, REST, MONITORING, ADMIN = 11800, 12800, 1234, 17128

_DEFAULT_HEAP_MIB = 2048


def pod_template(server: Key, spec: OapServerSpec, storage: StorageConnection) -> Obj:
    container = {
        "name": names.CONTAINER,
        "image": releases.image_of(spec),
        "imagePullPolicy": "IfNotPresent",
        "ports": [
            {"name": name, "containerPort": port, "protocol": "TCP"}
            for name, port in (("grpc", GRPC), ("rest", REST), ("http-monitoring", MONITORING))
        ],
        # Ten minutes: a first start creates the storage's schema.
        "startupProbe": _probe(delay=10, failures=60),
        "livenessProbe": _probe(delay=5, failures=10),
        "readinessProbe": _probe(delay=5, failures=10),
        "env": one_per_name([*_built_ins(server, spec), *map(_variable, spec.config), *storage.env]),
        "envFrom": [stored_form(each) for each in spec.env_from],
        "resources": stored_form(spec.resources) if spec.resources else {},
        "volumeMounts": storage.mounts,
    }
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": names.selector(server)}}
    pod = {
        "serviceAccountName": names.child_key(server).name,
        "affinity": {
            "podAntiAffinity": {
                "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": apart}]
            }
        },
        "containers": [filled(container)],
        "volumes": storage.volumes,
        "nodeSelector": spec.node_selector,
        "tolerations": [stored_form(each) for each in spec.tolerations],
        "imagePullSecrets": [stored_form(each) for each in spec.image_pull_secrets],
    }
    return {"metadata": {"labels": names.labels(server, "pod")}, "spec": filled(pod)}


def modernised(template: Obj) -> Obj:
    """A template without SWCK's two harmless departures from ours. Neither is worth restarting pods for."""

    def updated(container: Obj) -> Obj:
        if container["name"] != names.CONTAINER:
            return container
        if container.get("startupProbe") == _probe(delay=10, failures=10):
            container = container | {"startupProbe": _probe(delay=10, failures=60)}
        return container | filled({"env": one_per_name(container.get("env") or ())})

    return template | {"spec": template["spec"] | {"containers": [*map(updated, template["spec"]["containers"])]}}


def one_per_name(entries: Iterable[Obj]) -> list[Obj]:
    """The last entry of each name, as a container would get it."""
    by_name: dict[str, Obj] = {}
    for entry in entries:
        name = entry["name"]
        earlier = by_name.pop(name, None)
        # `$(JAVA_OPTS) -Dx` extends the entry before it, which will no longer be there for the kubelet to expand.
        if earlier and "valueFrom" not in earlier and "value" in entry:
            pieces = (piece.replace(f"$({name})", earlier.get("value", "")) for piece in entry["value"].split("$$"))
            by_name[name] = filled({"name": name, "value": "$$".join(pieces)})
        else:
            by_name[name] = entry
    return list(by_name.values())


def filled(fields: Obj) -> Obj:
    """Without the empty fields, which the API server does not store."""
    return {name: value for name, value in fields.items() if value not in ("", [], {}, None)}


def stored_form(model: Model) -> Obj:
    def pruned(fields: Obj) -> Obj:
        return filled({name: pruned(value) if isinstance(value, dict) else value for name, value in fields.items()})

    return pruned(model.as_given())


def _variable(variable: Variable) -> Obj:
    entry = stored_form(variable)
    if field := dig(entry, "valueFrom", "fieldRef"):
        field.setdefault("apiVersion", "v1")
    if amount := dig(entry, "valueFrom", "resourceFieldRef"):
        amount["divisor"] = str(amount.get("divisor", 0))
    return entry


def _built_ins(server: Key, spec: OapServerSpec) -> list[Obj]:
    uid = {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.uid"}}
    return [
        {"name": "JAVA_OPTS", "value": f"-Xmx{_heap_mib(spec)}M"},
        {"name": "SW_CLUSTER", "value": "kubernetes"},
        {"name": "SW_CLUSTER_K8S_NAMESPACE", "value": server.namespace},
        {"name": "SW_CLUSTER_K8S_LABEL", "value": to_query(names.selector(server))},
        {"name": "SKYWALKING_COLLECTOR_UID", "valueFrom": uid},
        {"name": "SW_TELEMETRY", "value": "prometheus"},
        {"name": "SW_HEALTH_CHECKER", "value": "default"},
    ]


def _heap_mib(spec: OapServerSpec) -> int:
    """A quarter of the limit is left for metaspace, threads and gRPC's direct buffers."""
    limit = spec.resources.limits.memory if spec.resources and spec.resources.limits else None
    if limit is None or millis(limit) == 0:
        return _DEFAULT_HEAP_MIB
    return max(1, millis(limit) // 1000 * 3 // 4 // 2**20)


def _probe(*, delay: int, failures: int) -> Obj:
    """By TCP, since the tool for a health check is missing from the oldest and the newest images."""
    return {
        "tcpSocket": {"port": REST},
        "initialDelaySeconds": delay,
        "periodSeconds": 10,
        "timeoutSeconds": 1,
        "successThreshold": 1,
        "failureThreshold": failures,
    }
