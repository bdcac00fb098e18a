"""The objects that Helm has rendered."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import orjson

from controller.runtime.context import Context
from controller.runtime.memory import MIB
from controller.runtime.parsing import parse, yaml_size
from kube import manifests
from kube.objects import Key, Obj, annotations_of, dig

# The API server takes no larger request, so no such object exists.
MAX_OBJECT = 3 * MIB
# Parsed JSON at its densest, beside the live object and the answer to a dry run.
_BYTES_PER_BYTE = 40


class ObjectName(NamedTuple):
    api_version: str
    kind: str
    namespace: str
    """Empty where the manifest names none."""
    name: str

    @classmethod
    def of(cls, obj: Obj) -> "ObjectName":
        return cls(obj["apiVersion"], obj["kind"], str(obj["metadata"].get("namespace") or ""), obj["metadata"]["name"])

    def __str__(self) -> str:
        return f"{self.kind.lower()}/{self.name}"


def is_kept(obj: Obj) -> bool:
    """Whether an uninstall leaves it."""
    return str(dig(obj, "metadata", "annotations", "helm.sh/resource-policy")).strip().lower() == "keep"


def ownership(release: Key) -> dict[str, str]:
    """The annotations that Helm adds to each object as it applies it."""
    return {"meta.helm.sh/release-name": release.name, "meta.helm.sh/release-namespace": release.namespace}


def belongs_to(obj: Obj, release: Key) -> bool:
    return ownership(release).items() <= annotations_of(obj).items()


def documents_of(manifest: str) -> list[str]:
    """Each keeps its comment. Joined by `---` lines they are the manifest again."""
    return re.split(r"(?m)^---\n(?=# Source: )", manifest)


def objects_of(manifest: str, *, strict: bool = False) -> Iterator[Obj]:
    """Parsed one file at a time, to keep memory low."""
    for text in documents_of(manifest):
        try:
            documents = manifests.load_all(text)
        except manifests.ManifestError:
            if strict:
                raise
            continue  # it is beyond our limits
        for document in documents:
            for obj in (dig(document, "items") or ()) if dig(document, "kind") == "List" else [document]:
                if all(isinstance(dig(obj, *path), str) for path in (["apiVersion"], ["kind"], ["metadata", "name"])):
                    yield obj


def each_object(context: Context, manifest: str, *, strict: bool = False) -> Iterator[Obj]:
    """The same within the memory budget, for a task. Only the current object is to be held."""
    encoded = parse(context, yaml_size(manifest), _as_json, manifest, strict)
    with context.memory.extra(
        len(manifest) + sum(map(len, encoded)) + _BYTES_PER_BYTE * max(map(len, encoded), default=0)
    ):
        yield from map(orjson.loads, encoded)


def _as_json(manifest: str, strict: bool) -> list[bytes]:
    encoded = (orjson.dumps(obj, default=str) for obj in objects_of(manifest, strict=strict))
    return [each for each in encoded if len(each) <= MAX_OBJECT]
