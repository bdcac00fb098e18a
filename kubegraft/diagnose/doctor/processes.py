"""Whether the webhook and the controllers are running, and whether each controller has a leader."""

import shlex
import time
from collections.abc import Iterator

from controller.runtime.delegation import Delegation
from kube.client import Client
from kube.objects import Key, Obj, dig
from kube.resources import LEASES
from kube.rollout import Rollout
from kubegraft.bundle import CHART
from kubegraft.diagnose.checks import Check, failed, passed, skipped, warning
from kubegraft.diagnose.connection import Connection
from kubegraft.diagnose.doctor.installation import OFF, Component, Installation

# A holder renews several times within a Lease's duration, and stops working after two thirds of one.
_PATIENCE = 2 / 3
LONGEST_WAIT = 30


def logs_of(connection: Connection, process: Component | None) -> str:
    if process is None or process.deployment is None:
        return connection.kubectl("get", "pods", "-A", "-l", "app.kubernetes.io/part-of=kubegraft")
    namespace, name = Key.of(process.deployment)
    return connection.kubectl("logs", f"deployment/{name}", "--tail=50", namespace=namespace)


def reinstall(connection: Connection, installation: Installation) -> str:
    flags = [flag.replace("--context=", "--kube-context=", 1) for flag in connection.flags]
    release = installation.release, str(CHART), "-n", installation.namespace
    return shlex.join(["helm", "upgrade", *release, "--reuse-values", *flags])


def check_deployments(connection: Connection, installation: Installation) -> Iterator[Check]:
    for process in installation.processes:
        if process.deployment is None:
            yield skipped("Pods", f"the {process.component} has no Deployment; it may run outside the cluster")
            continue
        namespace, name = Key.of(process.deployment)
        rollout = Rollout.of(process.deployment)
        message = f"{rollout.ready} of {rollout.desired} pods of {name} are ready"
        cure = connection.kubectl(
            "describe", "pods", "-l", f"app.kubernetes.io/component={process.component}", namespace=namespace
        )
        if not rollout.desired:
            cure = connection.kubectl("scale", f"deployment/{name}", "--replicas=1", namespace=namespace)
        if rollout.has_ready_pods:
            yield passed("Pods", message)
        else:
            yield (warning if rollout.ready else failed)("Pods", "PodsNotReady", message, cure)


def check_leader(connection: Connection, installation: Installation) -> Iterator[Check]:
    controller, release_controller = installation.controller, installation.release_controller
    if controller.setting("LEADER_ELECT").lower() in OFF:
        yield skipped("Leader", "leader election is off")
        return
    yield _leader_of(connection, controller)
    if release_controller:
        lease = connection.client.find(LEASES, controller.lease) or {}
        delegation = Delegation.of(lease)
        if delegation and delegation.permits(release_controller.kinds, lease):
            yield _leader_of(connection, release_controller)
        else:
            kinds = " and ".join(release_controller.kinds) or "any kind"
            message = f"{release_controller.account.name} stands by: no controller has delegated {kinds} to it"
            yield failed("Leader", "NoLeader", message, logs_of(connection, controller))
    elif controller.delegated:
        message = f"the controller delegates {' and '.join(controller.delegated)}, but there is no release controller"
        yield failed("Leader", "NoLeader", message, reinstall(connection, installation))


def _leader_of(connection: Connection, process: Component) -> Check:
    name = process.lease.name
    if holder := live_holder(connection.client, connection.client.find(LEASES, process.lease)):
        return passed("Leader", f"{holder} holds Lease {name}, and is renewing it")
    return failed("Leader", "NoLeader", f"no controller is renewing Lease {name}", logs_of(connection, process))


def live_holder(client: Client, lease: Obj | None) -> str:
    """Waits to see a renewal, because our clock and the holder's may differ."""
    if lease is None or not dig(lease, "spec", "holderIdentity"):
        return ""
    deadline = time.monotonic() + min(lease["spec"].get("leaseDurationSeconds", 15) * _PATIENCE, LONGEST_WAIT)
    while time.monotonic() < deadline:
        time.sleep(0.25)
        spec = dig(client.find(LEASES, Key.of(lease)), "spec") or {}
        if spec.get("renewTime") != lease["spec"].get("renewTime"):
            return str(spec.get("holderIdentity") or "")
    return ""
