"""Finishing an install that follows a failed one.

`helm install --replace` takes over the objects that it finds, but does not compare the new manifest
with the failed one. So it removes no field, and changes nothing at all in a custom resource. The
mistake that failed the install would live on there.
"""

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import orjson

from controller.armada.helm.apis import locate
from controller.armada.helm.manifest import ObjectName, belongs_to, objects_of
from controller.runtime.context import Context
from controller.runtime.parsing import parse, yaml_size
from kube.client import Client
from kube.discovery import Discovery
from kube.errors import Invalid
from kube.objects import Key, Obj


class Change(NamedTuple):
    name: ObjectName
    patch: bytes | None
    """A merge patch, or None for an object that the new manifest lacks."""


def catch_up(client: Client, context: Context, release: Key, failed: Iterable[str], current: str) -> list[str]:
    """Apply what has changed since the failed manifests. Gives the live objects that only those had."""
    discovery, left = Discovery(client), set()
    for manifest in failed:
        for name, patch in parse(context, yaml_size(manifest) + yaml_size(current), changes, manifest, current):
            stub: Obj = {"apiVersion": name.api_version, "kind": name.kind, "metadata": name._asdict()}
            resource = locate(discovery, stub, release.namespace)
            live = client.find(resource, Key.of(stub)) if resource else None
            if not resource or not live or not belongs_to(live, release):
                continue
            if patch is None:
                left.add(str(name))
                continue
            with context.memory.extra(40 * len(patch)), suppress(Invalid):  # an immutable field, as after an upgrade
                client.patch(resource, Key.of(live), orjson.loads(patch))
    return sorted(left)


def changes(old: str, new: str) -> list[Change]:
    wanted = {_identity(obj): obj for obj in objects_of(new)}
    found = []
    for before in objects_of(old):
        if (after := wanted.get(_identity(before))) is None:
            found.append(Change(ObjectName.of(before), None))
        elif before["apiVersion"] == after["apiVersion"] and (patch := merge_patch(before, after)):
            found.append(Change(ObjectName.of(after), orjson.dumps(patch, default=str)))
    return found


def merge_patch(before: Obj, after: Obj) -> Obj:
    """Labels and annotations are removed one by one, since Helm has added its own to them."""
    patch: Obj = {}
    for key in before.keys() | after.keys():
        old, new = before.get(key), after.get(key)
        if old == new:
            continue
        if isinstance(old, dict) and isinstance(new, dict):
            if inner := merge_patch(old, new):
                patch[key] = inner
        elif isinstance(old, dict) and new is None and key in ("labels", "annotations"):
            patch[key] = dict.fromkeys(old)
        else:
            patch[key] = new
    return patch


def _identity(obj: Obj) -> tuple[str, ...]:
    name = ObjectName.of(obj)
    return name.api_version.rpartition("/")[0], name.kind, name.namespace, name.name
