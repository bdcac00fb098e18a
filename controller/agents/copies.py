"""The copies of cluster agents' Secrets. Agents that name the same Secret share its copies.

A copy is written only in a namespace that an agent selects and that has opted in. Elsewhere it stays,
as it is, for as long as a template or a pod reads it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from controller.agents.credentials import fingerprint
from controller.agents.fleet import Fleet
from controller.agents.pods import PodTerm
from crds.cluster_agent import COPY_PREFIX
from kube.client import Client, Selection
from kube.errors import ApiError, Conflict, Invalid, NotFound
from kube.informer import Informer
from kube.objects import Key, Obj, labels_of
from kube.resources import SECRETS
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.installer import mounted_secret
from webhook.injection.agents.lightrun.names import SECRET_KEYS

# On each copy. A Secret without it is never changed or deleted.
COPY_LABEL = "lightrun.com/secret-copy"


class Copy(NamedTuple):
    key: Key
    uid: str
    digest: str

    @classmethod
    def of(cls, secret: Obj) -> "Copy | None":
        """A user who clones a copy under another name takes the label along, and that Secret is theirs."""
        key = Key.of(secret)
        if labels_of(secret).get(COPY_LABEL) != "true" or not key.name.startswith(COPY_PREFIX):
            return None
        return cls(key, secret["metadata"]["uid"], fingerprint(secret, ""))


@dataclass
class Provided:
    """By namespace, why its copy is not as it should be."""

    blocked: dict[str, str] = field(default_factory=dict)
    """There is none, and pods that need it cannot start."""
    outdated: dict[str, str] = field(default_factory=dict)
    """It has older values, or the API server could not say."""


class _Blocked(Exception):
    pass


class Copies:
    SELECTION = Selection(SECRETS, labels=f"{COPY_LABEL}=true")

    def __init__(self, client: Client, fleet: Fleet, cache: Informer[Copy]) -> None:
        self._client, self._fleet, self._cache = client, fleet, cache

    def wanted_by(self, agent: LightrunAgent) -> list[str]:
        namespaces = self._fleet.namespaces
        if agent.deleting or not agent.enabled:
            return []
        return [
            name
            for name in namespaces.reached_by(agent)
            if namespaces.is_enabled(name) and not namespaces.is_terminating(name)
        ]

    def provide(self, source: Key, digest: str, namespaces: Sequence[str]) -> Provided:
        """`digest` is that of the values which have been checked. No others are copied."""

        @cache
        def values() -> Obj:
            secret = self._client.get(SECRETS, source)
            if fingerprint(secret, "") != digest:
                raise Conflict({"code": 409, "message": f"Secret {source} has just changed"})
            return {key: secret["data"][key] for key in SECRET_KEYS}

        provided = Provided()
        for key in (Key(namespace, COPY_PREFIX + source.name) for namespace in namespaces):
            if (copy := self._cache.get(key)) and copy.digest == digest:
                continue
            data = values()
            try:
                self._write(key, data)
            except _Blocked as problem:
                provided.blocked[key.namespace] = str(problem)
            except Conflict:
                raise  # another agent's pass is writing the same
            except ApiError as error:
                provided.outdated[key.namespace] = f"Secret {key.name} cannot be brought up to date: {error}"
        return provided

    def sweep(self) -> str:
        """Delete those that nothing needs. Returns why one could not be."""
        wanted = {
            Key(namespace, mounted_secret(agent.spec))
            for agent in self._fleet.agents.cluster_agents()
            if agent.spec
            for namespace in self.wanted_by(agent)
        }
        problem = ""
        for copy in self._cache.values():
            if copy.key not in wanted and not self._is_read(copy.key):
                try:
                    self._client.delete(SECRETS, copy.key, uid=copy.uid)
                except Conflict:
                    pass  # it has been replaced, and the watch will say by what
                except ApiError as error:
                    problem = f"Secret {copy.key} is no longer needed, but cannot be deleted: {error}"
        return problem

    def _is_read(self, key: Key) -> bool:
        fleet = self._fleet
        if fleet.pods.count(PodTerm("reads copy", key)) or fleet.unreadable(key.namespace):
            return True
        return any(workload.names_secret(key.name) for workload in fleet.workloads_in(key.namespace))

    def _write(self, key: Key, data: Obj) -> None:
        if (existing := self._client.find(SECRETS, key)) is None:
            self._create(key, data)
        elif (copy := Copy.of(existing)) is None:
            raise _Blocked(f"Secret {key.name} is not kubegraft's, and is left alone; rename or delete it")
        elif existing.get("data") != data:
            try:
                self._cache.absorb(self._client.replace(SECRETS, existing | {"data": data}))
            except Invalid:
                if not existing.get("immutable"):
                    raise
                self._client.delete(SECRETS, key, uid=copy.uid)
                self._create(key, data)

    def _create(self, key: Key, data: Obj) -> None:
        labels = {COPY_LABEL: "true", "app.kubernetes.io/managed-by": "kubegraft"}
        try:
            self._client.create(SECRETS, {"metadata": key._asdict() | {"labels": labels}, "data": data})
        except NotFound:
            pass  # the namespace has gone
        except ApiError as error:
            if error.code not in (400, 403, 422):
                raise
            raise _Blocked(f"Secret {key.name} cannot be created: {error}") from None
