"""Whether an operator that kubegraft replaces is still running. The two would undo each other's work."""

import json
import re
from collections.abc import Iterator

from controller.kinds import KINDS
from kube.objects import Key, Obj, dig
from kube.resources import DEPLOYMENTS, LEASES, MUTATING_WEBHOOKS
from kubegraft.diagnose.checks import Check, failed, passed, warning
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.doctor.installation import Installation
from kubegraft.diagnose.doctor.processes import live_holder
from webhook.injection.agents.skywalking.names import NAMESPACE_LABEL

_CODE = "UpstreamOperatorRunning"
_SWCK_ENTRY = "mpod.kb.io"


def check_upstream(connection: Connection, installation: Installation) -> Iterator[Check]:
    deployments, found = [each for each in connection.client.items(DEPLOYMENTS) if _is_upstreams(each)], False
    for switch in installation.kinds:
        # One that was rebuilt under another name, or runs outside the cluster, still shows by its Lease.
        checks = list(_by_image(connection, switch, deployments)) or list(_by_lease(connection, switch))
        found |= bool(checks)
        yield from checks
    if "skywalking" in installation.kinds:
        checks = list(_swck_injectors(connection))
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


def _swck_injectors(connection: Connection) -> Iterator[Check]:
    """The entry stays when SWCK is stopped, and then refuses every pod of the namespaces that have opted in."""
    for registration in connection.client.items(MUTATING_WEBHOOKS):
        for entry in registration.get("webhooks") or ():
            # Other projects made with Kubebuilder have an entry of that name too.
            if entry["name"] == _SWCK_ENTRY and NAMESPACE_LABEL in str(entry.get("namespaceSelector")):
                subject = f"mutatingwebhookconfiguration/{Key.of(registration).name}"
                message = f"SWCK's injector is registered too, so either may inject a pod; remove {_SWCK_ENTRY}"
                removal = json.dumps({"webhooks": [{"name": _SWCK_ENTRY, "$patch": "delete"}]}, separators=(",", ":"))
                yield failed(
                    "Upstream",
                    "UpstreamWebhookRegistered",
                    message,
                    connection.kubectl("patch", subject, "-p", removal),
                )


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
