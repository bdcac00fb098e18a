"""Reading and writing the objects of a server."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

import orjson

from controller.oapserver.names import INGRESSES, OWNED_ANNOTATION, child_key
from controller.oapserver.overlay import overlay, rival
from crds.outcome import Outcome, Retrying, Stalled
from kube.client import Client
from kube.errors import ApiError, Conflict, Invalid, NotFound
from kube.informer import Informer, without_managed_fields
from kube.objects import Key, Obj, annotations_of, controller_of, is_deleting, labels_of
from kube.resources import DEPLOYMENTS, SERVICES, Resource

# Nothing tells us when an object that is not ours goes away.
RIVAL_RECHECK_SECONDS = 10
# The one Deployment that SWCK made in a namespace before its first release.
_EARLY_DEPLOYMENT = "oap-server-deployment"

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
    def __init__(self, client: Client, caches: Mapping[Resource, Informer[Obj]]) -> None:
        self._client, self._caches = client, caches
        # What each of our writes came to. Where someone's admission webhook rewrites a field of
        # ours, the object never looks as we want it, and only this says that writing is no use.
        self._answers: dict[tuple[Resource, Key], bytes] = {}

    def cached(self, resource: Resource, owner: Obj, server: Key) -> Obj | None:
        live = self._caches[resource].get(child_key(server))
        return live if live and not rival(live, owner) else None

    def current(self, resource: Resource, server: Key) -> Obj | None:
        """The cache holds only what has our labels, and may not yet hold what we have just made."""
        return self._caches[resource].get(child_key(server)) or self._fetch(resource, child_key(server))

    def plan(self, server: Key, owner: Obj, wanted: Mapping[Resource, Obj | None]) -> list[Change]:
        """What has to be written. Raises Blocked if a name is taken."""
        changes, key = [], child_key(server)
        for resource, obj in wanted.items():
            cached = self._caches[resource].get(key)
            # Only a fresh read is trusted enough to write on.
            if self._change(resource, key, cached, obj, owner):
                changes.append(self._change(resource, key, self._fetch(resource, key), obj, owner))
        return list(filter(None, changes))

    def dry_run(self, changes: list[Change]) -> None:
        """Raises Blocked if the API server would refuse the spec when it was already half applied."""
        if len(changes) > 1:
            for change in changes:
                if change.resource in (SERVICES, DEPLOYMENTS):
                    _send(self._client.dry_run(), change)

    def write(self, change: Change) -> None:
        """Raises Blocked."""
        self._answers.pop((change.resource, change.key), None)
        if (written := _send(self._client, change)) and change.wanted:
            self._caches[change.resource].absorb(written)
            self._answers[change.resource, change.key] = _fingerprint(change.wanted, written)

    def retire_early_deployment(self, server: Key, owner: Obj) -> str:
        """Its name and selector cannot be changed, so it is replaced. Returns the name if there was one."""
        key = Key(server.namespace, _EARLY_DEPLOYMENT)
        early = self._client.find(DEPLOYMENTS, key)
        if not early or (controller_of(early) or {}).get("uid") != owner["uid"]:
            return ""
        self._client.delete(DEPLOYMENTS, key, uid=early["metadata"]["uid"])
        return key.name

    def forget(self, server: Key) -> None:
        for resource in self._caches:
            self._answers.pop((resource, child_key(server)), None)

    def _fetch(self, resource: Resource, key: Key) -> Obj | None:
        obj = self._client.find(resource, key)
        return obj and without_managed_fields(obj)

    def _change(self, resource: Resource, key: Key, live: Obj | None, wanted: Obj | None, owner: Obj) -> Change | None:
        why = rival(live, owner) if live else ""
        if wanted is None:
            ours = live and not why and OWNED_ANNOTATION in annotations_of(live) and not is_deleting(live)
            return Change(resource, key, live, None, None) if ours else None
        if why:
            message = f"{resource.kind} {key.name} {why}; remove it, or give this OAPServer another name"
            raise Blocked(Stalled("NameConflict", message, recheck=RIVAL_RECHECK_SECONDS))
        result = overlay(live, wanted, owner)
        if live and (result == live or is_deleting(live)):
            return None
        if live and controller_of(live) == owner and self._answers.get((resource, key)) == _fingerprint(wanted, live):
            return None
        return Change(resource, key, live, wanted, result)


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
