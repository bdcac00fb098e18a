"""The Secrets and ConfigMaps that pods read at start, and the rollout when their values change.

Digests are noted on the Deployment. Its template is stamped only once one of them has moved, so
taking a Deployment over restarts nothing.
"""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import orjson

from controller.skywalking.parts.names import ROTATION_ANNOTATION, SOURCES_ANNOTATION
from crds.skywalking.stored import filled
from kube.objects import Key, Obj, annotations_of, dig, record_in
from kube.resources import CONFIG_MAPS, SECRETS, Resource

Contents = dict[str, bytes]
"""A digest of each value, by key."""

_ABSENT = "absent"


class Source(NamedTuple):
    resource: Resource
    name: str
    key: str
    """Empty for all of them."""
    optional: bool

    def __str__(self) -> str:
        return "/".join(filter(None, (self.resource.kind, self.name, self.key)))


@dataclass(frozen=True)
class Rotation:
    notes: dict[str, str]
    """The Deployment's annotations."""
    changed: list[str]
    missing: list[Source]

    def onto(self, template: Obj) -> Obj:
        if stamp := self.notes.get(ROTATION_ANNOTATION):
            return template | {"metadata": template["metadata"] | {"annotations": {ROTATION_ANNOTATION: stamp}}}
        return template


def contents_of(obj: Obj) -> Contents:
    return {key: hashlib.sha256(value.encode()).digest() for key, value in (obj.get("data") or {}).items()}


def sources_of(template: Obj) -> Iterator[Source]:
    (container,) = template["spec"]["containers"]
    for resource, prefix in ((SECRETS, "secret"), (CONFIG_MAPS, "configMap")):
        single = (dig(entry, "valueFrom", f"{prefix}KeyRef") for entry in container.get("env", ()))
        whole = (entry.get(f"{prefix}Ref") for entry in container.get("envFrom", ()))
        for ref in filter(None, (*single, *whole)):
            yield Source(resource, ref["name"], ref.get("key", ""), ref.get("optional", False))
    for volume in template["spec"].get("volumes", ()):
        if "secret" in volume:
            yield Source(SECRETS, volume["secret"]["secretName"], "", optional=False)
        elif "configMap" in volume:
            yield Source(CONFIG_MAPS, volume["configMap"]["name"], "", optional=False)


def rotation(owner: Key, found: Mapping[Source, Contents | None], deployment: Obj | None) -> Rotation:
    """A source that vanishes keeps its digest: pods need no restart for that, nor when it returns as it was."""
    notes = annotations_of(deployment or {})
    before, digests, missing = record_in(deployment or {}, SOURCES_ANNOTATION) or {}, {}, []
    for source, contents in found.items():
        name = str(source)
        if contents is not None and (not source.key or source.key in contents):
            used = {source.key: contents[source.key]} if source.key else contents
            digests[name] = _digest(str(owner), repr(sorted(used.items())))
            continue
        if not source.optional:
            missing.append(source)
        # Pods have started without an optional source. For any other they wait, and need no rollout.
        if kept := before.get(name, _ABSENT if source.optional else ""):
            digests[name] = kept
    changed = sorted(name for name, digest in digests.items() if before.get(name, digest) != digest)
    record = orjson.dumps(digests, option=orjson.OPT_SORT_KEYS)
    stamp = hashlib.sha256(record).hexdigest()[:12] if changed else notes.get(ROTATION_ANNOTATION)
    return Rotation(
        filled({SOURCES_ANNOTATION: digests and record.decode(), ROTATION_ANNOTATION: stamp}), changed, missing
    )


@lru_cache(maxsize=2048)
def _digest(salt: str, text: str) -> str:
    """Salted, slow and short, because people who may not read the Secret can read the Deployment."""
    return hashlib.pbkdf2_hmac("sha256", text.encode(), salt.encode(), 10_000, dklen=4).hex()
