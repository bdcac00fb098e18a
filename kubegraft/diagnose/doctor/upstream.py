"""Whether an operator that kubegraft replaces is still running. The two would undo each other's work."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kube.objects import Key, Obj, dig
from kube.resources import DEPLOYMENTS, LEASES
from kubegraft.diagnose.checks import Check, failed, passed, warning
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.doctor.installation import Installation
from kubegraft.diagnose.doctor.processes import live_holder


class _Upstream(NamedTuple):
    image: str
    """The last part of its repository, which a mirror keeps."""
    lease: str = ""
    does_more: bool = False
    """Whether it has other jobs, for which it may be kept on purpose."""


_UPSTREAMS = {
    "lightrun": _Upstream("lightrun-k8s-operator", "5b425f09.lightrun.com"),
    "armada": _Upstream("armada-operator", "cac83074.airshipit.org"),
    "installer": _Upstream("inception"),
    "feature": _Upstream("kube-ui-server", does_more=True),
    "oapserver": _Upstream("skywalking-swck", does_more=True),
}
_CODE = "UpstreamOperatorRunning"


def check_upstream(connection: Connection, installation: Installation) -> Iterator[Check]:
    rivals = {_UPSTREAMS[switch].image: switch for switch in installation.kinds if switch in _UPSTREAMS}
    found = set()
    for deployment in connection.client.items(DEPLOYMENTS):
        for image in _running_images(deployment) & rivals.keys():
            found.add(image)
            namespace, name = Key.of(deployment)
            message = f"Deployment {namespace}/{name} runs {image}; stop it, or turn kinds.{rivals[image]} off"
            cure = connection.kubectl("scale", f"deployment/{name}", "--replicas=0", namespace=namespace)
            yield (warning if _UPSTREAMS[rivals[image]].does_more else failed)("Upstream", _CODE, message, cure)
    # One that was rebuilt under another name, or runs outside the cluster, still shows by its Lease.
    for image, switch in rivals.items():
        name = _UPSTREAMS[switch].lease
        for lease in (
            connection.client.items(LEASES, fields=f"metadata.name={name}") if name and image not in found else ()
        ):
            if holder := live_holder(connection.client, lease):
                found.add(image)
                cure = connection.kubectl("get", "deployments", namespace=Key.of(lease).namespace)
                yield failed("Upstream", _CODE, f"{holder} is renewing {image}'s Lease {Key.of(lease)}; stop it", cure)
    if not found:
        yield passed("Upstream", "none of the operators that kubegraft replaces was found running")


def _running_images(deployment: Obj) -> set[str]:
    if not (deployment["spec"].get("replicas") or dig(deployment, "status", "replicas")):
        return set()
    containers = dig(deployment, "spec", "template", "spec", "containers")
    return {re.split("[:@]", container.get("image", "").rpartition("/")[2])[0] for container in containers}
