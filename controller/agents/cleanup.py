"""Restoring injected workloads without the webhook, which may be gone."""

from collections.abc import Container, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain

import orjson

from controller.agents import ownership, writes
from controller.agents.copies import Copies, Copy
from controller.runtime.cleanup import Cleanup, CleanupStep
from kube.discovery import Discovery
from kube.errors import Forbidden
from kube.objects import Key, Obj, dig, is_deleting
from kube.owners import Owner
from kube.resources import JOBS, PODS, SECRETS, Resource
from kube.rollout import Rollout
from kube.text import listed
from webhook.injection.agents import AGENT_KINDS
from webhook.injection.decision import restore
from webhook.injection.labels import MARKER_LABEL
from webhook.injection.select import agent_key
from webhook.injection.step import Step
from webhook.injection.target import WORKLOADS, Target

_CLUSTER_AGENTS = list({kind.cluster_definition.resource for kind in AGENT_KINDS if kind.cluster_definition})
_UNKNOWN = Key("", "")
_UNFINISHED = "status.phase!=Succeeded,status.phase!=Failed"

Notes = dict[tuple[Resource, Key], str]


class AgentCleanup(Cleanup):
    def restorations(self) -> Iterator[CleanupStep]:
        for obj in self._workloads():
            injected = Target.of(obj).is_marked or (self.unmarked and restore(obj) != obj)
            has_step = any(Step.of(obj, kind) for kind in AGENT_KINDS)
            if (injected or has_step or ownership.has_our_claims(obj)) and not is_deleting(obj):
                resource, key = WORKLOADS[obj["kind"]], Key.of(obj)
                yield CleanupStep("restore", f"{resource.kind} {key}", partial(self._restore, resource, key))

    def deletions(self, needed: Container[tuple[Resource, Key]]) -> Iterator[CleanupStep]:
        with suppress(Forbidden):  # `still_needed` says so
            for copy in self._copies():
                if (SECRETS, copy.key) not in needed:
                    delete = partial(self.client.delete, SECRETS, copy.key, uid=copy.uid)
                    yield CleanupStep("delete", f"Secret {copy.key}, a copy for a cluster agent", delete)

    def all_of(self, resource: Resource) -> Iterator[Obj]:
        if resource not in _CLUSTER_AGENTS:
            yield from super().all_of(resource)
        elif not self._namespaces:  # or else a cluster agent still has work in the others
            with suppress(Forbidden):  # `still_needed` says so
                yield from super().all_of(resource)

    def still_needed(self) -> Notes:
        """What injections that are left in place rest on, and what could not be looked at."""
        return self._agents_in_use() | self._unlisted_agents() | self._copies_in_use() | self._injected_pods()

    def _agents_in_use(self) -> Notes:
        """An agent's finalizer keeps the ConfigMap that those pods mount. A cluster agent has none."""
        notes: Notes = {}
        for target in (Target.of(obj) for obj in self._workloads() if not self._restores(obj)):
            for kind in AGENT_KINDS:
                if (name := kind.agent_in(target)) and (agent := agent_key(target.namespace, name)).namespace:
                    why = "stays in a workload that kubegraft did not inject; --unmarked restores that too"
                    notes[kind.definition.resource, agent] = f"agent {agent} {why}"
        return notes

    def _unlisted_agents(self) -> Notes:
        notes: Notes = {}
        for resource in [] if self._namespaces else self._served_cluster_agents():
            try:
                next(super().all_of(resource), None)
            except Forbidden as error:
                notes[resource, _UNKNOWN] = f"no {resource.kind} was looked for: {error}"
        return notes

    def _copies_in_use(self) -> Notes:
        try:
            copies = [copy.key for copy in self._copies()]
        except Forbidden as error:
            # Without cluster agents the chart's hook has no right to Secrets, and there is nothing to look for.
            note = f"no copy of a cluster agent's Secret was looked for: {error}"
            return {(SECRETS, _UNKNOWN): note} if self._served_cluster_agents() else {}
        notes: Notes = {}
        for key in copies:
            try:
                readers = self._readers(key)
            except Forbidden as error:
                notes[SECRETS, key] = f"Secret {key} stays, since a pod may still read it: {error}"
                continue
            if readers:
                notes[SECRETS, key] = f"Secret {key} stays; delete it once these no longer read it: {_some(readers)}"
        return notes

    def _readers(self, copy: Key) -> list[str]:
        """The templates that will still name it, and the pods that no restoration replaces.

        Such a pod's installer runs again if its node restarts, and its owner may make more like it.
        """
        readers: list[str] = []
        replacing: set[Owner] = set()
        for obj in chain.from_iterable(self.client.items(each, copy.namespace) for each in WORKLOADS.values()):
            target = Target.of(restore(obj) if self._restores(obj) else obj)
            if _names_secret(target, copy) and not is_deleting(obj):
                readers.append(str(target.workload))
            elif (rollout := Rollout.of(obj)).replaces_pods and not rollout.partition:
                replacing.add(target.workload)
        with suppress(Forbidden):  # the pods below speak for every Job but a suspended one
            for job in self.client.items(JOBS, copy.namespace):
                if dig(job, "spec", "suspend") and _names_secret(Target.of(job), copy):
                    readers.append(f"Job/{Key.of(job).name}")
        for pod in map(Target.of, self.client.items(PODS, copy.namespace, fields=_UNFINISHED)):
            is_replaced = pod.workload in replacing and not _was_injected_as_a_pod(pod)
            if _names_secret(pod, copy) and not is_replaced and not is_deleting(pod.obj):
                readers.append(f"Pod/{pod.name}")
        return readers

    def _injected_pods(self) -> Notes:
        """Nothing can be taken out of a pod, and their owners were never changed."""
        owners: set[str] = set()
        with suppress(Forbidden):  # no step depends on it
            for namespace in self._namespaces or [""]:
                pods = map(Target.of, self.client.items(PODS, namespace, labels=MARKER_LABEL, fields=_UNFINISHED))
                owners |= {f"{pod.namespace}/{pod.workload}" for pod in pods if _was_injected_as_a_pod(pod)}
        note = f"pods that a podSelector chose keep the agent until they are replaced: {_some(owners)}"
        return {(PODS, _UNKNOWN): note} if owners else {}

    def _restores(self, workload: Obj) -> bool:
        return self.unmarked or Target.of(workload).is_marked

    def _served_cluster_agents(self) -> list[Resource]:
        return list(filter(Discovery(self.client).serves, _CLUSTER_AGENTS))

    def _copies(self) -> Iterator[Copy]:
        """Their values are never fetched."""
        for namespace in self._namespaces or [""]:
            for page in self.client.pages(replace(Copies.SELECTION, namespace=namespace, metadata_only=True)):
                yield from filter(None, map(Copy.of, page["items"]))

    def _workloads(self) -> Iterator[Obj]:
        for resource in WORKLOADS.values():
            yield from self.all_of(resource)

    def _restore(self, resource: Resource, key: Key) -> None:
        writes.restore(self.client, self.client.get(resource, key))


def _names_secret(target: Target, secret: Key) -> bool:
    """In a volume, a variable or anywhere else: users may have found their own use for it."""
    return orjson.dumps(secret.name) in orjson.dumps(target.pod)


def _was_injected_as_a_pod(pod: Target) -> bool:
    return any(kind.pod_annotation in pod.annotations for kind in AGENT_KINDS)


def _some(names: Iterable[str]) -> str:
    return listed(sorted(names), 4)
