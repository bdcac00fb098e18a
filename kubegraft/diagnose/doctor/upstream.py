"""Whether an operator that kubegraft replaces is still running. The two would undo each other's work."""

import re
from collections.abc import Iterator

from controller.kinds import KINDS
from kube.objects import Key, Obj, dig
from kube.resources import DEPLOYMENTS, LEASES
from kubegraft.diagnose.checks import Check, failed, passed, warning
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.doctor.installation import Installation
from kubegraft.diagnose.doctor.processes import live_holder

_CODE = "UpstreamOperatorRunning"


def check_upstream(connection: Connection, installation: Installation) -> Iterator[Check]:
    deployments, found = [each for each in connection.client.items(DEPLOYMENTS) if _is_upstreams(each)], False
    for switch in installation.kinds:
        # One that was rebuilt under another name, or runs outside the cluster, still shows by its Lease.
        checks = list(_by_image(connection, switch, deployments)) or list(_by_lease(connection, switch))
        found |= bool(checks)
        yield from checks
    if not found:
        yield passed("Upstream", "none of the operators that kubegraft replaces was found running")


def _by_image(connection: Connection, switch: str, deployments: list[Obj]) -> Iterator[Check]:
    upstream = KINDS[switch].upstream
    for deployment in deployments:
        if upstream.image in _running_images(deployment):
            namespace, name = Key.of(deployment)
            message = f"Deployment {namespace}/{name} runs {upstream.image}; stop it, or turn kinds.{switch} off"
            cure = connection.kubectl("scale", f"deployment/{name}", "--replicas=0", namespace=namespace)
            yield (warning if upstream.does_more else failed)("Upstream", _CODE, message, cure)


def _by_lease(connection: Connection, switch: str) -> Iterator[Check]:
    upstream = KINDS[switch].upstream
    if not upstream.lease:
        return
    for lease in connection.client.items(LEASES, fields=f"metadata.name={upstream.lease}"):
        if holder := live_holder(connection.client, lease):
            message = f"{holder} is renewing {upstream.image}'s Lease {Key.of(lease)}; stop it"
            yield failed(
                "Upstream", _CODE, message, connection.kubectl("get", "deployments", namespace=Key.of(lease).namespace)
            )


def _is_upstreams(deployment: Obj) -> bool:
    return any(kind.upstream.image in _running_images(deployment) for kind in KINDS.values())


def _running_images(deployment: Obj) -> set[str]:
    if not (deployment["spec"].get("replicas") or dig(deployment, "status", "replicas")):
        return set()
    containers = dig(deployment, "spec", "template", "spec", "containers")
    return {re.split("[:@]", container.get("image", "").rpartition("/")[2])[0] for container in containers}
