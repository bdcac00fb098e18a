"""Reading and writing the objects that a resource owns."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson

from controller.runtime.reconciler import Reconciler
from controller.runtime.request import Request
from controller.skywalking.parts.names import ANY_OF_OURS, INGRESSES, OWNED_ANNOTATION, Naming
from controller.skywalking.parts.overlay import Normaliser, overlay, rival, unchanged
from crds.outcome import Outcome, Retrying, Stalled
from kube.client import Client, Selection
from kube.errors import ApiError, Conflict, Invalid, NotFound
from kube.informer import without_managed_fields
from kube.objects import Key, Obj, annotations_of, controller_of, is_deleting, labels_of, owner_reference
from kube.resources import DEPLOYMENTS, SERVICES, Resource

# Nothing tells us when an object that is not ours goes away.
RIVAL_RECHECK_SECONDS = 10

# From a field of a child to the field of the spec that it was made from.
_ORIGINS = {
    "Deployment": (
        (r"spec\.template\.spec\.containers\[\d+\]\.env\b.*", "spec.config"),
        (r"spec\.template\.spec\.(?:containers\[\d+\]\.)?", "spec."),
    ),
    "Service": ((r"spec\.clusterIPs.*", "spec.service.template.clusterIP"), (r"spec\.", "spec.service.template.")),
    "Ingress": ((r"spec\.rules.*", "spec.service.ingress.host"), (r"(?:spec|metadata)\.", "spec.service.ingress.")),
}


class Blocked(Exception):
    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome


@dataclass(frozen=True)
class Change:
    resource: Resource
    key: Key
    live: Obj | None
    wanted: Obj | None
    result: Obj | None
    """The object to write; None to delete it."""

    @property
    def adopts(self) -> bool:
        return (
            self.live is not None and self.result is not None and controller_of(self.live) != controller_of(self.result)
        )

    def __str__(self) -> str:
        verb = "deleted" if self.result is None else "created" if self.live is None else "updated"
        return f"{verb} {self.resource.kind} {self.key.name}"


class Children:
    def __init__(
        self,
        reconciler: Reconciler[Any, Any],
        naming: Naming,
        resources: Iterable[Resource],
        normalise: Normaliser = unchanged,
    ) -> None:
        self._client, self._owners = reconciler.client, reconciler.definition.resource
        self._naming, self._normalise = naming, normalise
        self._caches = {
            each: reconciler.watch(selection(each), self._if_child, partial(naming.owners_of, each), optional=True)
            for each in resources
        }
        # What each of our writes came to. Where someone's admission webhook rewrites a field of
        # ours, the object never looks as we want it, and only this says that writing is no use.
        self._answers: dict[tuple[Resource, Key], bytes] = {}

    def cached(self, resource: Resource, request: Request[Any, Any]) -> Obj | None:
        live = self._caches[resource].get(self._naming.key(request.key, resource))
        return live if live and not rival(live, owner_reference(request.obj), self._naming.owner_label) else None

    def current(self, resource: Resource, owner: Key) -> Obj | None:
        """The cache holds only what has our labels, and may not yet hold what we have just made."""
        key = self._naming.key(owner, resource)
        return self._caches[resource].get(key) or self._fetch(resource, key)

    def apply(self, request: Request[Any, Any], wanted: Mapping[Resource, Obj | None]) -> None:
        """Write whatever differs, in this order. None stands for an object that should be absent. Raises Blocked."""
        changes = self._plan(request, wanted)
        if any(change.adopts for change in changes):
            self._confirm_alive(request)
        self._dry_run(changes)
        for change in changes:
            self._write(change)
        if changes:
            request.event("Applied", ", ".join(map(str, changes)))

    def forget(self, owner: Key) -> None:
        for resource in self._caches:
            self._answers.pop((resource, self._naming.key(owner, resource)), None)

    def _if_child(self, obj: Obj) -> Obj | None:
        return without_managed_fields(obj) if self._naming.is_on(obj) else None

    def _plan(self, request: Request[Any, Any], wanted: Mapping[Resource, Obj | None]) -> list[Change]:
        changes, owner = [], owner_reference(request.obj)
        for resource, obj in wanted.items():
            key = self._naming.key(request.key, resource)
            # Only a fresh read is trusted enough to write on.
            if self._change(resource, key, self._caches[resource].get(key), obj, owner):
                changes.append(self._change(resource, key, self._fetch(resource, key), obj, owner))
        return list(filter(None, changes))

    def _confirm_alive(self, request: Request[Any, Any]) -> None:
        """With --cascade=orphan we may see a child released first. Claiming it again would get it deleted."""
        fresh = self._client.find(self._owners, request.key)
        if not fresh or is_deleting(fresh) or fresh["metadata"]["uid"] != request.uid:
            raise Blocked(Retrying("Conflict", f"the {self._owners.kind} is being deleted", quiet_failures=5))

    def _dry_run(self, changes: list[Change]) -> None:
        """The API server must not refuse the spec when it is already half applied."""
        if len(changes) > 1:
            for change in changes:
                if change.resource in (SERVICES, DEPLOYMENTS):
                    _send(self._client.dry_run(), change)

    def _write(self, change: Change) -> None:
        self._answers.pop((change.resource, change.key), None)
        if (written := _send(self._client, change)) and change.wanted:
            self._caches[change.resource].absorb(written)
            self._answers[change.resource, change.key] = _fingerprint(change.wanted, written)

    def _fetch(self, resource: Resource, key: Key) -> Obj | None:
        obj = self._client.find(resource, key)
        return obj and without_managed_fields(obj)

    def _change(self, resource: Resource, key: Key, live: Obj | None, wanted: Obj | None, owner: Obj) -> Change | None:
        why = rival(live, owner, self._naming.owner_label) if live else ""
        if wanted is None:
            ours = live and not why and OWNED_ANNOTATION in annotations_of(live) and not is_deleting(live)
            return Change(resource, key, live, None, None) if ours else None
        if why:
            message = f"{resource.kind} {key.name} {why}; remove it, or give this {self._owners.kind} another name"
            raise Blocked(Stalled("NameConflict", message, recheck=RIVAL_RECHECK_SECONDS))
        result = overlay(live, wanted, owner, self._normalise)
        if live and (result == live or is_deleting(live)):
            return None
        if live and controller_of(live) == owner and self._answers.get((resource, key)) == _fingerprint(wanted, live):
            return None
        return Change(resource, key, live, wanted, result)


def selection(resource: Resource) -> Selection:
    """Other kinds watch every Deployment, and one watch serves them all. Elsewhere the API server filters."""
    return Selection(resource, labels="" if resource == DEPLOYMENTS else ANY_OF_OURS)


def _send(client: Client, change: Change) -> Obj | None:
    resource = change.resource
    try:
        if change.result:
            return (client.replace if change.live else client.create)(resource, change.result)
        if change.live:
            client.delete(resource, change.key, uid=change.live["metadata"]["uid"])
    except Conflict:
        raise
    except Invalid as error:
        # What was refused may be a cluster IP that is in use, or a policy that will be eased.
        raise Blocked(Stalled("InvalidSpec", _blame(change, error), recheck=60)) from None
    except ApiError as error:
        unserved = isinstance(error, NotFound) and resource == INGRESSES and change.live is None
        cause = f"the cluster does not serve {resource.api_version} Ingresses" if unserved else str(error)
        raise Blocked(
            Retrying("FailedApply", f"{resource.kind} {change.key.name}: {cause}", quiet_failures=2)
        ) from None
    return None


def _blame(change: Change, error: Invalid) -> str:
    """The API server's objections, each under the name of the field that the user wrote."""

    def origin(field: str) -> str:
        for pattern, replacement in _ORIGINS.get(change.resource.kind, ()):
            if match := re.match(pattern, field):
                return replacement + field[match.end() :]
        return f"{field} of {change.resource.kind} {change.key.name}"

    causes = [each for each in error.details.get("causes", ()) if each.get("field")]
    return "; ".join(sorted({f"{origin(each['field'])}: {each.get('message')}" for each in causes})) or str(error)


def _fingerprint(wanted: Obj, live: Obj) -> bytes:
    """Of a request and its result, without what other controllers keep changing."""
    body = {name: value for name, value in live.items() if name not in ("metadata", "status")}
    annotations = [annotations_of(live).get(name) for name in (OWNED_ANNOTATION, *annotations_of(wanted))]
    parts = [wanted, body, labels_of(live), annotations]
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).digest()
