"""The pod template of a server.

Any change to what this produces restarts every OAP pod at the next upgrade, so a golden test pins it.
"""

import math
from collections.abc import Iterable

from controller.skywalking.configs.overrides import Overrides
from controller.skywalking.parts.names import OF_SERVER
from controller.skywalking.parts.objects import Objects, container_port
from controller.skywalking.server.storage import StorageConnection
from crds.skywalking.server import GRPC, MONITORING, REST, releases
from crds.skywalking.server.spec import OapServerSpec
from crds.skywalking.stored import filled, stored_form, stored_variable
from kube.objects import Key, Obj
from kube.quantity import millis
from kube.selectors import to_query

# A first start creates the storage's schema.
DEFAULT_STARTUP_SECONDS = 600
_PROBE_SECONDS = 10
_DEFAULT_HEAP_MIB = 2048


def pod_template(server: Key, spec: OapServerSpec, storage: StorageConnection, overrides: Overrides) -> Obj:
    """`spec` has the variables of the `overrides` already."""
    startup = spec.startup_timeout_seconds or DEFAULT_STARTUP_SECONDS
    ports = {"grpc": GRPC, "rest": REST, "http-monitoring": MONITORING}
    container = {
        "image": releases.image_of(spec),
        "ports": [container_port(*each) for each in ports.items()],
        "startupProbe": _probe(delay=10, failures=math.ceil(startup / _PROBE_SECONDS)),
        "livenessProbe": _probe(delay=5, failures=10),
        "readinessProbe": _probe(delay=5, failures=10),
        "env": one_per_name([*_built_ins(server, spec), *map(stored_variable, spec.config), *storage.env]),
        "envFrom": [stored_form(each) for each in spec.env_from],
        "volumeMounts": [*storage.mounts, *overrides.mounts],
    }
    account, volumes = OF_SERVER.key(server).name, [*storage.volumes, *overrides.volumes]
    return Objects(OF_SERVER, server).template(spec, "pod", container, serviceAccountName=account, volumes=volumes)


def modernised(template: Obj) -> Obj:
    """A template without SWCK's two harmless departures from ours. Neither is worth restarting pods for."""

    def updated(container: Obj) -> Obj:
        if container["name"] != OF_SERVER.app:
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


def _built_ins(server: Key, spec: OapServerSpec) -> list[Obj]:
    uid = {"fieldRef": {"apiVersion": "v1", "fieldPath": "metadata.uid"}}
    return [
        {"name": "JAVA_OPTS", "value": f"-Xmx{_heap_mib(spec)}M"},
        {"name": "SW_CLUSTER", "value": "kubernetes"},
        {"name": "SW_CLUSTER_K8S_NAMESPACE", "value": server.namespace},
        {"name": "SW_CLUSTER_K8S_LABEL", "value": to_query(OF_SERVER.selector(server))},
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
        "periodSeconds": _PROBE_SECONDS,
        "timeoutSeconds": 1,
        "successThreshold": 1,
        "failureThreshold": failures,
    }
