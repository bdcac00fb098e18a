"""Installing over what a failed install has left.

`helm install --replace` takes over the objects that it finds, with two dangers. It makes hooks and
random passwords anew, whatever has come to depend on them. And it does not compare the new manifest
with the failed one, so it removes no field and changes nothing at all in a custom resource.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import orjson

from controller.armada.helm.apis import locate
from controller.armada.helm.manifest import ObjectName, belongs_to, objects_of
from controller.runtime.context import Context
from controller.runtime.parsing import parse, yaml_size
from kube.client import Client
from kube.discovery import Discovery
from kube.errors import Invalid
from kube.objects import Key, Obj, dig, digest
from kube.resources import Resource

# Helm deletes a hook before it makes it again, and these take their data along.
_STORAGE = ("PersistentVolumeClaim", "PersistentVolume", "Namespace")


class Change(NamedTuple):
    name: ObjectName
    patch: bytes | None
    """A merge patch, or None for an object that the new manifest lacks."""


class Rendering(NamedTuple):
    storage_hooks: list[ObjectName]
    secrets: dict[tuple[ObjectName, str], str]
    """A digest for each key of each Secret."""


def would_lose_data(client: Client, context: Context, namespace: str, render: Callable[[], str]) -> bool:
    """Whether an install would replace a volume, or a password on which two dry runs disagree, that exists."""
    discovery = Discovery(client)
    first = parse(context, len(record := render()), _rendering, record)
    if any(_live(client, discovery, namespace, name)[1] for name in first.storage_hooks):
        return True
    secrets = {name: _live(client, discovery, namespace, name)[1] for name in {name for name, _ in first.secrets}}
    at_stake = [(name, key) for name, key in first.secrets if dig(secrets[name], "data", key)]
    if not at_stake:
        return False
    second = parse(context, len(record := render()), _rendering, record)
    return any(first.secrets[each] != second.secrets.get(each) for each in at_stake)


def _rendering(record: str) -> Rendering:
    release = orjson.loads(record)
    hooks = [hook for hook in release.get("hooks") or () if {"pre-install", "post-install"} & set(hook["events"])]
    hooked = [obj for hook in hooks for obj in objects_of(hook["manifest"])]
    secrets = {
        (ObjectName.of(obj), key): digest(value)
        for obj in (*hooked, *objects_of(release.get("manifest") or ""))
        for field in ("data", "stringData")
        if obj["kind"] == "Secret" and isinstance(obj.get(field), dict)
        for key, value in obj[field].items()
    }
    return Rendering([ObjectName.of(obj) for obj in hooked if obj["kind"] in _STORAGE], secrets)


def catch_up(client: Client, context: Context, release: Key, failed: Iterable[str], current: str) -> list[str]:
    """Apply what has changed since the failed manifests. Gives the live objects that only those had."""
    discovery, left = Discovery(client), set()
    for manifest in failed:
        for name, patch in parse(context, yaml_size(manifest) + yaml_size(current), changes, manifest, current):
            resource, live = _live(client, discovery, release.namespace, name)
            if not resource or not live or not belongs_to(live, release):
                continue
            if patch is None:
                left.add(str(name))
                continue
            try:
                with context.memory.extra(40 * len(patch)):
                    client.patch(resource, Key.of(live), orjson.loads(patch))
            except Invalid as error:
                # Helm's own patch has passed, so all that is refused here is to remove something from such a field.
                if "immutable" not in str(error) or "." in resource.group:
                    raise
    return sorted(left)


def _live(client: Client, discovery: Discovery, namespace: str, name: ObjectName) -> tuple[Resource | None, Obj | None]:
    stub: Obj = {"apiVersion": name.api_version, "kind": name.kind, "metadata": name._asdict()}
    resource = locate(discovery, stub, namespace)
    return resource, client.find(resource, Key.of(stub)) if resource else None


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
