"""Kubernetes objects as plain dicts, so that fields we have never heard of survive."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from sys import intern
from typing import Any, NamedTuple

import orjson

Obj = dict[str, Any]


class Key(NamedTuple):
    """Where an object lives. The namespace is empty for cluster-scoped kinds."""

    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Obj) -> "Key":
        metadata = obj["metadata"]
        # Caches hold tens of thousands of keys, in a few namespaces.
        return cls(intern(str(metadata.get("namespace") or "")), metadata["name"])

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class Reason(NamedTuple):
    """A stable CamelCase code, and a sentence that says what to do about it."""

    code: str
    message: str


def dig(value: Any, *path: str) -> Any:
    """The value at a path of keys, or None if the path leads nowhere."""
    for step in path:
        if not isinstance(value, dict):
            return None
        value = value.get(step)
    return value


def labels_of(obj: Obj) -> dict[str, str]:
    return dig(obj, "metadata", "labels") or {}


def annotations_of(obj: Obj) -> dict[str, str]:
    return dig(obj, "metadata", "annotations") or {}


def record_in(obj: Obj, annotation: str) -> Obj | None:
    """The JSON object that an annotation holds. Anyone may have edited it, so anything else is None."""
    with suppress(orjson.JSONDecodeError):
        if isinstance(record := orjson.loads(annotations_of(obj).get(annotation, "")), dict):
            return record
    return None


def version_of(obj: Obj) -> str:
    return str(obj["metadata"]["resourceVersion"])


def is_deleting(obj: Obj) -> bool:
    return bool(dig(obj, "metadata", "deletionTimestamp"))


def live_key(obj: Obj) -> Key | None:
    """None for an object that is being deleted."""
    return None if is_deleting(obj) else Key.of(obj)


def condition_of(obj: Obj, kind: str) -> Obj | None:
    conditions = dig(obj, "status", "conditions")
    if not isinstance(conditions, list):
        return None
    return next((each for each in conditions if dig(each, "type") == kind), None)


def condition_holds(obj: Obj, kind: str) -> bool:
    return bool(dig(condition_of(obj, kind), "status") == "True")


def controller_of(obj: Obj) -> Obj | None:
    """The owner reference of whatever manages this object."""
    return next((ref for ref in dig(obj, "metadata", "ownerReferences") or () if ref.get("controller")), None)


def owner_reference(owner: Obj) -> Obj:
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }


def with_field(obj: Obj, name: str, value: Any) -> Obj:
    """A copy with one field set, or dropped when it is empty, as the API server would store it."""
    if value:
        return {**obj, name: value}
    return {key: kept for key, kept in obj.items() if key != name}


def with_metadata(obj: Obj, field: str, entries: Mapping[str, str | None]) -> Obj:
    """A copy with some labels or annotations set, or removed where None. The same object if nothing differs."""
    current = dig(obj, "metadata", field) or {}
    if list(map(current.get, entries)) == list(entries.values()):
        return obj
    merged = {key: value for key, value in {**current, **entries}.items() if value is not None}
    return {**obj, "metadata": with_field(obj.get("metadata") or {}, field, merged)}


def digest(value: object) -> str:
    """A short hash of JSON data, whatever the order of its keys."""
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:12]


def timestamp(moment: datetime) -> str:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def time_at(obj: object, *path: str) -> datetime | None:
    text = dig(obj, *path)
    return datetime.fromisoformat(text) if text else None


def created_at(obj: Obj) -> datetime:
    return datetime.fromisoformat(obj["metadata"]["creationTimestamp"])


def utcnow() -> datetime:
    return datetime.now(UTC)


def is_stale(obj: Obj, observed_generation: object) -> bool:
    """Whether a status that names that generation is about an earlier spec. One that names none is not."""
    return isinstance(observed_generation, int) and observed_generation < obj["metadata"].get("generation", 0)


def packed(value: object) -> bytes:
    """As JSON. Copied, because orjson returns its whole buffer, which is never smaller than 1 KiB."""
    return bytes(memoryview(orjson.dumps(value)))
