"""Restoring injected workloads. This is the one place that edits templates without the webhook, which may be gone."""

from collections.abc import Iterator
from functools import partial

import jsonpatch

from controller.agents import ownership
from controller.runtime.cleanup import Cleanup, CleanupStep
from kube.client import Patch
from kube.objects import Key, Obj, is_deleting, version_of
from kube.resources import Resource
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.decision import restore
from webhook.injection.step import Step
from webhook.injection.target import WORKLOADS, Target


class AgentCleanup(Cleanup):
    def restorations(self) -> Iterator[CleanupStep]:
        for obj in self._workloads():
            injected = Target.of(obj).is_marked or (self.unmarked and restore(obj) != obj)
            if (injected or Step.of(obj) or ownership.has_our_claims(obj)) and not is_deleting(obj):
                resource, key = WORKLOADS[obj["kind"]], Key.of(obj)
                yield CleanupStep("restore", f"{resource.kind} {key}", partial(self._restore, resource, key))

    def still_needed(self) -> dict[tuple[Resource, Key], str]:
        """Agents whose injections are left in place. Their finalizers keep the ConfigMaps that those pods mount."""
        if self.unmarked:
            return {}
        needed = {}
        for target in map(Target.of, self._workloads()):
            for kind in AGENT_KINDS:
                if not target.is_marked and (name := kind.agent_in(target)):
                    agent = Key(Key.of(target.obj).namespace, name)
                    needed[kind.definition.resource, agent] = (
                        f"agent {agent} stays in a workload that kubegraft did not inject; --unmarked restores that too"
                    )
        return needed

    def _workloads(self) -> Iterator[Obj]:
        for resource in WORKLOADS.values():
            yield from self.all_of(resource)

    def _restore(self, resource: Resource, key: Key) -> None:
        obj = ownership.release(self.client, self.client.get(resource, key))
        if operations := jsonpatch.make_patch(obj, restore(obj)).patch:
            # Stating the version makes the API server refuse the patch if the workload has changed meanwhile.
            unchanged = {"op": "replace", "path": "/metadata/resourceVersion", "value": version_of(obj)}
            ownership.release(self.client, self.client.patch(resource, key, [unchanged, *operations], Patch.JSON))
