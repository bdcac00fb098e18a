"""Taking kubegraft out of a cluster: workloads restored, finalizers released, nothing else touched.

This is the one place where templates are edited without the webhook, which may be gone already.
"""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from controller.agents import ownership
from controller.kinds import KINDS
from controller.runtime.election import Election
from controller.runtime.settings import RuntimeSettings
from crds.lightrun import AGENT
from kube.backoff import backoff
from kube.client import Client, Patch
from kube.errors import ApiError, KubeError, NotFound
from kube.objects import Key, Obj, is_deleting, labels_of
from kube.resources import DEPLOYMENTS, MUTATING_WEBHOOKS, Resource
from webhook.injection.decision import restore
from webhook.injection.names import MARKER_LABEL
from webhook.injection.patch import patch_between
from webhook.injection.removal import carried_agent
from webhook.injection.workloads import WORKLOADS

# A stopping controller has 30 s, and a killed one's Lease outlasts it by 15.
STOP_SECONDS = 90
# API servers go on calling a deleted webhook for a moment, and rollouts cause conflicts.
SWEEPS = 6


@dataclass(frozen=True)
class Step:
    subject: str
    action: str
    perform: Callable[[], object]


def stop_installation(client: Client, installation: Key) -> None:
    """Keep both processes from undoing the cleanup."""
    controller = Key(installation.namespace, f"{installation.name}-controller")
    if client.find(DEPLOYMENTS, controller, "scale"):
        client.patch(DEPLOYMENTS, controller, {"spec": {"replicas": 0}}, subresource="scale")
    # Whoever holds the Lease knows that no controller is at work.
    election, out_of_time = Election(client, controller, RuntimeSettings.lease_seconds), threading.Event()
    timer = threading.Timer(STOP_SECONDS, out_of_time.set)
    timer.daemon = True
    timer.start()
    if election.campaign(out_of_time) is None:
        raise KubeError(election.problem or f"a controller still holds Lease {controller}; stop it and run this again")
    client.delete(MUTATING_WEBHOOKS, Key("", installation.name))


class Cleanup:
    def __init__(self, client: Client, namespaces: Sequence[str], kinds: Sequence[str], *, unmarked: bool) -> None:
        self._client = client.writing_as(ownership.RESTORER)
        self._namespaces, self._kinds, self._unmarked = namespaces, kinds, unmarked

    def restorations(self) -> Iterator[Step]:
        for resource in WORKLOADS.values() if "lightrun" in self._kinds else ():
            for obj in self._everything(resource):
                injected = MARKER_LABEL in labels_of(obj) or (self._unmarked and restore(obj) != obj)
                if (injected or ownership.has_own_claims(obj)) and not is_deleting(obj):
                    key = Key.of(obj)
                    yield Step(f"{resource.kind} {key}", "restore", partial(self._restore, resource, key))

    def still_needed(self) -> set[Key]:
        """Agents whose injections are left in place. Their finalizers keep the ConfigMaps that those pods mount."""
        kinds = WORKLOADS.values() if "lightrun" in self._kinds and not self._unmarked else ()
        kept = (obj for resource in kinds for obj in self._everything(resource) if MARKER_LABEL not in labels_of(obj))
        return {Key(Key.of(obj).namespace, agent) for obj in kept if (agent := carried_agent(obj))}

    def releases(self) -> Iterator[Step]:
        needed = {(AGENT.resource, key) for key in self.still_needed()}
        for reconciler in (each for name in self._kinds for each in KINDS[name].reconcilers if each.finalizer):
            resource, finalizer = reconciler.definition.resource, reconciler.finalizer
            for obj in self._everything(resource):
                key = Key.of(obj)
                if finalizer in (obj["metadata"].get("finalizers") or ()) and (resource, key) not in needed:
                    release = partial(self._release, resource, key, finalizer)
                    yield Step(f"{resource.kind} {key}", "release the finalizer of", release)

    def _everything(self, resource: Resource) -> Iterator[Obj]:
        for namespace in (resource.namespaced and self._namespaces) or [""]:
            try:
                yield from self._client.items(resource, namespace)
            except NotFound:
                return  # its CRD is not installed

    def _restore(self, resource: Resource, key: Key) -> None:
        obj = ownership.release(self._client, self._client.get(resource, key))
        if patch := patch_between(obj, restore(obj)):
            unchanged = {
                "op": "replace",
                "path": "/metadata/resourceVersion",
                "value": obj["metadata"]["resourceVersion"],
            }
            ownership.release(self._client, self._client.patch(resource, key, [unchanged, *patch], Patch.JSON))

    def _release(self, resource: Resource, key: Key, finalizer: str) -> None:
        metadata = self._client.get(resource, key)["metadata"]
        others = [each for each in metadata.get("finalizers") or () if each != finalizer]
        changes = {"finalizers": others or None, "resourceVersion": metadata["resourceVersion"]}
        self._client.patch(resource, key, {"metadata": changes})


def work_through(find: Callable[[], Iterator[Step]], announce: Callable[[Step], None]) -> dict[str, str]:
    """Sweep until nothing is found. Returns what is left, each with the cause."""
    causes: dict[str, str] = {}
    for sweep in range(1, SWEEPS + 1):
        if not (steps := list(find())):
            return {}
        for step in steps:
            if step.subject not in causes:
                announce(step)
            causes[step.subject] = "kubegraft is still running and undoes the change; see --installation"
            try:
                step.perform()
            except ApiError as error:
                causes[step.subject] = str(error)
        time.sleep(backoff(sweep, first=0.1, longest=2))
    return {step.subject: causes.get(step.subject, "it has only just been created") for step in find()}
