"""Taking kubegraft out of a cluster. Each kind says what it has to undo, and nothing else is touched."""

import threading
import time
from collections.abc import Callable, Iterator
from functools import partial

from controller.runtime.cleanup import CleanupStep
from controller.runtime.delegation import ControllerElection
from controller.runtime.settings import RuntimeSettings
from kube.backoff import backoff
from kube.client import Client
from kube.errors import ApiError, KubeError
from kube.objects import Key
from kube.resources import DEPLOYMENTS, MUTATING_WEBHOOKS

# A stopping controller has 30 s, and a killed one's Lease outlasts it by 15. A delegate's term takes 15 more.
STOP_SECONDS = 90
# API servers go on calling a deleted webhook for a moment, and rollouts cause conflicts.
SWEEPS = 6


def stopping_steps(client: Client, installation: Key) -> list[CleanupStep]:
    """Keep kubegraft's processes from undoing the cleanup."""
    controller, registration = (
        Key(installation.namespace, f"{installation.name}-controller"),
        Key("", installation.name),
    )
    return [
        CleanupStep(
            "stop",
            f"Deployment {controller}, for every namespace and kind",
            partial(_stop_controller, client, controller),
        ),
        CleanupStep(
            "delete",
            f"MutatingWebhookConfiguration {registration}, which ends injection in every namespace",
            partial(client.delete, MUTATING_WEBHOOKS, registration),
        ),
    ]


def _stop_controller(client: Client, controller: Key) -> None:
    if client.find(DEPLOYMENTS, controller, "scale"):
        client.patch(DEPLOYMENTS, controller, {"spec": {"replicas": 0}}, subresource="scale")
    # Whoever holds the Lease knows that no controller is at work. Nor is the release controller, which stands by
    # from here on: it works only for as long as a controller that delegates was the last to hold this Lease.
    election, out_of_time = ControllerElection(client, controller, RuntimeSettings.lease_seconds), threading.Event()
    timer = threading.Timer(STOP_SECONDS, out_of_time.set)
    timer.daemon = True
    timer.start()
    if election.campaign(out_of_time) is None:
        raise KubeError(election.problem or f"a controller still holds Lease {controller}; stop it and run this again")


def work_through(find: Callable[[], Iterator[CleanupStep]], announce: Callable[[CleanupStep], None]) -> dict[str, str]:
    """Sweep until nothing is found. Returns what is left, each with the cause."""
    causes: dict[str, str] = {}
    for sweep in range(1, SWEEPS + 1):
        if not (steps := list(find())):
            return {}
        for step in steps:
            if step.name not in causes:
                announce(step)
            causes[step.name] = "kubegraft is still running and undoes the change; see --installation"
            try:
                step.perform()
            except ApiError as error:
                causes[step.name] = str(error)
        time.sleep(backoff(sweep, first=0.1, longest=2))
    return {step.name: causes.get(step.name, "it has only just been created") for step in find()}
