"""The copies of cluster agents' Secrets. Agents that name the same Secret share its copies.

A copy is written only in a namespace that an agent selects and that has opted in. Elsewhere it stays,
as it is, for as long as a template or a pod reads it.
"""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import NamedTuple

from controller.agents.caches import Caches
from controller.agents.credentials import fingerprint
from controller.agents.pods import PodTerm
from controller.agents.readers import has_future_readers
from controller.agents.settings import AGENT_GRACE_SECONDS
from controller.runtime.clock import Clock
from crds.cluster_agent import COPY_PREFIX
from kube.client import Client, Selection
from kube.errors import ApiError, Conflict, Invalid, NotFound
from kube.informer import Informer
from kube.objects import Key, Obj, created_at, labels_of
from kube.resources import SECRETS
from webhook.injection.agents.lightrun.agent import LightrunAgent
from webhook.injection.agents.lightrun.installer import mounted_secret
from webhook.injection.agents.lightrun.names import SECRET_KEYS

# On each copy. A Secret without it is never changed or deleted.
COPY_LABEL = "lightrun.com/secret-copy"
# Every pod event brings a pass, so what the API server has said of a namespace is believed for a while.
BLOCKED_SECONDS = 5
STILL_READ_SECONDS = 30


class Copy(NamedTuple):
    key: Key
    uid: str
    digest: str
    created: datetime

    @classmethod
    def of(cls, secret: Obj) -> "Copy | None":
        """A user who clones a copy under another name takes the label along, and that Secret is theirs."""
        key = Key.of(secret)
        if labels_of(secret).get(COPY_LABEL) != "true" or not key.name.startswith(COPY_PREFIX):
            return None
        return cls(key, secret["metadata"]["uid"], fingerprint(secret, ""), created_at(secret))


@dataclass
class Provided:
    """By namespace, why its copy is not as it should be."""

    blocked: dict[str, str] = field(default_factory=dict)
    """There is none, and pods that need it cannot start."""
    outdated: dict[str, str] = field(default_factory=dict)
    """It has older values."""


class _Blocked(Exception):
    pass


class Copies:
    SELECTION = Selection(SECRETS, labels=f"{COPY_LABEL}=true")

    def __init__(self, client: Client, caches: Caches, copies: Informer[Copy]) -> None:
        self._client, self._caches, self._copies = client, caches, copies
        self._blocked: dict[Key, tuple[datetime, str]] = {}
        self._last_read: dict[str, datetime] = {}
        """By UID, when a copy was last found in an older template."""
        self._were_needed: set[str] = set()
        self._sweeping = threading.Lock()
        copies.on_change(self._forget)

    def wanted_by(self, agent: LightrunAgent) -> list[str]:
        return [] if agent.deleting or not agent.enabled else self._caches.namespaces.open_to(agent)

    def provide(self, source: Key, digest: str, namespaces: Sequence[str], clock: Clock) -> Provided:
        """`digest` is that of the values which have been checked. No others are copied."""

        @cache
        def values() -> Obj:
            secret = self._client.get(SECRETS, source)
            if fingerprint(secret, "") != digest:
                raise Conflict({"code": 409, "message": f"Secret {source} has just changed"})
            return {key: secret["data"][key] for key in SECRET_KEYS}

        provided = Provided()
        for key in (Key(namespace, COPY_PREFIX + source.name) for namespace in namespaces):
            if (copy := self._copies.get(key)) and copy.digest == digest:
                continue
            if (known := self._blocked.get(key)) and not clock.has_passed(BLOCKED_SECONDS, known[0]):
                provided.blocked[key.namespace] = known[1]
                continue
            data, existing = values(), self._client.find(SECRETS, key)
            try:
                self._write(key, existing, data)
                self._blocked.pop(key, None)
            except _Blocked as problem:
                provided.blocked[key.namespace] = str(problem)
                self._blocked[key] = clock.now, str(problem)
            except Conflict:
                raise  # another agent's pass is writing the same
            except ApiError as error:
                provided.outdated[key.namespace] = f"Secret {key.name} cannot be brought up to date: {error}"
        return provided

    def sweep(self, clock: Clock) -> str:
        """Delete those that nothing needs. Returns why one could not be."""
        with self._sweeping:
            wanted = {
                Key(namespace, mounted_secret(agent.spec))
                for agent in self._caches.cluster_agents()
                if agent.spec
                for namespace in self.wanted_by(agent)
            }
            for key in set(self._blocked) - wanted:
                self._blocked.pop(key, None)
            problem = ""
            for copy in self._copies.values():
                try:
                    if not self._is_needed(copy, wanted, clock):
                        self._client.delete(SECRETS, copy.key, uid=copy.uid)
                except Conflict:
                    pass  # it has been replaced, and the watch will say by what
                except ApiError as error:
                    problem = f"Secret {copy.key} is no longer wanted, but cannot be deleted: {error}"
            return problem

    def _is_needed(self, copy: Copy, wanted: set[Key], clock: Clock) -> bool:
        if copy.key in wanted:
            self._were_needed.add(copy.uid)
            return True
        # A backup brings Secrets first, then workloads, and agents last.
        is_restored = copy.uid not in self._were_needed and not clock.has_passed(AGENT_GRACE_SECONDS, copy.created)
        if is_restored or self._is_read(copy.key):
            return True
        if (last := self._last_read.get(copy.uid)) and not clock.has_passed(STILL_READ_SECONDS, last):
            return True
        if not has_future_readers(self._client, copy.key):
            return False
        self._last_read[copy.uid] = clock.now
        clock.recheck_in(STILL_READ_SECONDS)
        return True

    def _forget(self, _key: Key, before: Copy | None, after: Copy | None) -> None:
        if before and not (after and after.uid == before.uid):
            self._were_needed.discard(before.uid)
            self._last_read.pop(before.uid, None)

    def _is_read(self, key: Key) -> bool:
        caches = self._caches
        if caches.pods.count(PodTerm("reads copy", key)) or caches.unreadable(key.namespace):
            return True
        return any(workload.names_secret(key.name) for workload in caches.workloads_in(key.namespace))

    def _write(self, key: Key, existing: Obj | None, data: Obj) -> None:
        if existing is None:
            self._create(key, data)
        elif (copy := Copy.of(existing)) is None:
            raise _Blocked(f"Secret {key.name} is not kubegraft's, and is left alone; rename or delete it")
        elif existing.get("data") != data:
            try:
                self._copies.absorb(self._client.replace(SECRETS, existing | {"data": data}))
            except Invalid:
                if not existing.get("immutable"):
                    raise
                self._client.delete(SECRETS, key, uid=copy.uid)
                self._create(key, data)

    def _create(self, key: Key, data: Obj) -> None:
        labels = {COPY_LABEL: "true", "app.kubernetes.io/managed-by": "kubegraft"}
        try:
            created = self._client.create(SECRETS, {"metadata": key._asdict() | {"labels": labels}, "data": data})
            self._were_needed.add(created["metadata"]["uid"])
        except NotFound:
            pass  # the namespace has gone
        except Conflict:
            raise
        except ApiError as error:
            raise _Blocked(f"Secret {key.name} cannot be created: {error}") from None
