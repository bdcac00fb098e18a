"""Restoring injected workloads. This is the one place that edits templates without the webhook, which may be gone."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial

import jsonpatch

from controller.agents import ownership
from controller.agents.copies import Copies, Copy
from controller.agents.pods import CachedPod
from controller.runtime.cleanup import Cleanup, CleanupStep
from kube.client import Patch
from kube.errors import Forbidden
from kube.objects import Key, Obj, dig, is_deleting, version_of
from kube.resources import PODS, SECRETS, Resource
from kube.text import listed
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.agents.lightrun.installer import secret_of
from webhook.injection.agents.lightrun.java import LightrunJavaAgent
from webhook.injection.decision import restore
from webhook.injection.labels import MARKER_LABEL
from webhook.injection.select import agent_key
from webhook.injection.step import Step
from webhook.injection.target import WORKLOADS, Target

_CLUSTER_AGENTS = [kind.cluster_definition.resource for kind in AGENT_KINDS if kind.cluster_definition]
_UNKNOWN = Key("", "")


class AgentCleanup(Cleanup):
    def restorations(self) -> Iterator[CleanupStep]:
        for obj in self._workloads():
            injected = Target.of(obj).is_marked or (self.unmarked and restore(obj) != obj)
            if (injected or Step.of(obj) or ownership.has_our_claims(obj)) and not is_deleting(obj):
                resource, key = WORKLOADS[obj["kind"]], Key.of(obj)
                yield CleanupStep("restore", f"{resource.kind} {key}", partial(self._restore, resource, key))

    def releases(self) -> Iterator[CleanupStep]:
        needed = self.still_needed()
        with suppress(Forbidden):  # `still_needed` says so
            for copy in self._copies():
                if (SECRETS, copy.key) not in needed:
                    delete = partial(self.client.delete, SECRETS, copy.key, uid=copy.uid)
                    yield CleanupStep("delete", f"Secret {copy.key}, a copy for a cluster agent", delete)
        yield from super().releases()

    def all_of(self, resource: Resource) -> Iterator[Obj]:
        if resource not in _CLUSTER_AGENTS:
            yield from super().all_of(resource)
        elif not self._namespaces:  # or else a cluster agent still has work in the others
            with suppress(Forbidden):  # `still_needed` says so
                yield from super().all_of(resource)

    def still_needed(self) -> dict[tuple[Resource, Key], str]:
        """What injections that are left in place rest on, and what could not be looked at."""
        needed = dict(self._needed_by_templates())
        # Where cluster agents are switched off, the chart's hook has no right to them or to Secrets.
        for resource in [] if self._namespaces else _CLUSTER_AGENTS:
            try:
                next(super().all_of(resource), None)
            except Forbidden as error:
                needed[resource, _UNKNOWN] = f"no {resource.kind} was looked for: {error}"
        try:
            copies = [copy.key for copy in self._copies()]
        except Forbidden as error:
            copies = []
            needed[SECRETS, _UNKNOWN] = f"no copy of a cluster agent's Secret was looked for: {error}"
        for namespace in {key.namespace for key in copies}:
            needed |= self._read_by_pods(namespace, [key for key in copies if key.namespace == namespace])
        return {key: note for key, note in needed.items() if key[0] != SECRETS or key[1] in (_UNKNOWN, *copies)}

    def _needed_by_templates(self) -> Iterator[tuple[tuple[Resource, Key], str]]:
        """An agent's finalizer keeps the ConfigMap that those pods mount."""
        if self.unmarked:
            return
        why = "a workload that kubegraft did not inject; --unmarked restores that too"
        for target in map(Target.of, self._workloads()):
            for kind in AGENT_KINDS:
                if target.is_marked or not (name := kind.agent_in(target)):
                    continue
                if (agent := agent_key(target.namespace, name)).namespace:
                    yield (kind.definition.resource, agent), f"agent {agent} stays in {why}"
                else:
                    copy = _copy_read_by(target)
                    yield (SECRETS, copy), f"Secret {copy} stays, for agent {name} in {why}"

    def _read_by_pods(self, namespace: str, copies: list[Key]) -> dict[tuple[Resource, Key], str]:
        """Nothing replaces a pod that was injected as it was created, and its installer may have to run again."""
        readers: dict[Key, list[str]] = {}
        try:
            for pod in self.client.items(PODS, namespace, labels=MARKER_LABEL):
                cached = CachedPod.of(LightrunJavaAgent, pod)
                if cached and cached.admitted and dig(pod, "status", "phase") not in ("Succeeded", "Failed"):
                    readers.setdefault(Key(namespace, cached.copy), []).append(cached.key.name)
        except Forbidden as error:
            return {(SECRETS, key): f"Secret {key} stays, since a pod may still read it: {error}" for key in copies}
        return {
            (SECRETS, key): f"Secret {key} stays until these pods have ended; delete it then: {listed(names, 4)}"
            for key, names in readers.items()
        }

    def _copies(self) -> Iterator[Copy]:
        """Their values are never fetched."""
        for namespace in self._namespaces or [""]:
            for page in self.client.pages(replace(Copies.SELECTION, namespace=namespace, metadata_only=True)):
                yield from filter(None, map(Copy.of, page["items"]))

    def _workloads(self) -> Iterator[Obj]:
        for resource in WORKLOADS.values():
            yield from self.all_of(resource)

    def _restore(self, resource: Resource, key: Key) -> None:
        obj = ownership.release(self.client, self.client.get(resource, key))
        if operations := jsonpatch.make_patch(obj, restore(obj)).patch:
            # Stating the version makes the API server refuse the patch if the workload has changed meanwhile.
            unchanged = {"op": "replace", "path": "/metadata/resourceVersion", "value": version_of(obj)}
            ownership.release(self.client, self.client.patch(resource, key, [unchanged, *operations], Patch.JSON))


def _copy_read_by(target: Target) -> Key:
    found = LightrunJavaAgent.find(target, None)
    return Key(target.namespace, secret_of(LightrunJavaAgent.names, found) if found else "")
