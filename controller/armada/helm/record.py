"""The payload of a release's Secret. It holds the chart, the values and everything that was rendered.

These are pure functions, which `parse` runs in a child process when the record is large.
"""

import base64
import gzip
import hashlib
import io
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from controller.armada.digests import default_digests, digest
from controller.armada.helm.manifest import ObjectName, documents_of, is_kept, objects_of
from controller.armada.source.chart import Metadata
from controller.runtime.failures import Failure
from controller.runtime.memory import MIB
from controller.runtime.parsing import SMALL
from kube import manifests
from kube.objects import Obj, dig

# A Secret's 1 MiB unpacks to about ten times that at most, unless it was made to exhaust us.
MAX_RECORD = 32 * MIB

_GZIP = b"\x1f\x8b\x08"
_UNREADABLE = (ValueError, OSError, EOFError, zlib.error)

Replacements = Mapping[tuple[str, str], str]
"""For an apiVersion and a kind, the apiVersion to use in its place. An empty one drops the objects."""


class Record(NamedTuple):
    secret_name: str
    data: str
    """As the API server gives it."""

    @property
    def size(self) -> int:
        """Unpacked. Whether that is small is found out, and beyond that gzip's word is taken."""
        try:
            start = self.unpacked(SMALL + 1)
            claimed = int.from_bytes(self._packed()[-4:], "little")
        except _UNREADABLE:
            return 0
        return len(start) if len(start) <= SMALL else max(len(start), min(claimed, MAX_RECORD))

    def unpacked(self, limit: int) -> bytes:
        packed = self._packed()
        return gzip.GzipFile(fileobj=io.BytesIO(packed)).read(limit) if packed.startswith(_GZIP) else packed

    def _packed(self) -> bytes:
        return base64.b64decode(base64.b64decode(self.data))


@dataclass(frozen=True)
class Contents:
    """A record in short."""

    status: str
    title: str
    values: str
    outline: str
    defaults: Mapping[str, bytes]
    objects: tuple[ObjectName, ...] = ()
    kept: frozenset[ObjectName] = frozenset()
    """Those of them that an uninstall leaves."""
    hooks: tuple[ObjectName, ...] = ()
    events_run: frozenset[str] = frozenset()
    """Those of the hooks that have started a Job or a Pod, such as pre-upgrade."""
    size: int = 0
    """Of the record."""
    defaults_size: int = 0


def contents_of(stored: Record) -> Contents:
    record = _decode(stored)
    chart, hooks = record.get("chart") or {}, record.get("hooks") or ()
    metadata = Metadata.of(chart.get("metadata") or {})
    files = {
        file["name"]: hashlib.sha256(base64.b64decode(file.get("data") or "")).hexdigest()
        for file in (*(chart.get("templates") or ()), *(chart.get("files") or ()))
    }
    objects = {ObjectName.of(obj): is_kept(obj) for obj in objects_of(record.get("manifest") or "")}
    run = (hook for hook in hooks if hook.get("kind") in ("Job", "Pod") and dig(hook, "last_run", "phase"))
    return Contents(
        status=record["info"]["status"],
        title=metadata.title,
        values=digest(record.get("config") or {}),
        outline=metadata.outline(files),
        defaults=default_digests(chart.get("values") or {}),
        objects=tuple(objects),
        kept=frozenset(name for name, kept in objects.items() if kept),
        hooks=tuple(ObjectName.of(obj) for hook in hooks for obj in objects_of(hook.get("manifest") or "")),
        events_run=frozenset(event for hook in run for event in hook.get("events") or ()),
        size=stored.size,
        defaults_size=len(orjson.dumps(chart.get("values"))),
    )


def manifest_of(stored: Record) -> str:
    return str(_decode(stored).get("manifest") or "")


def description_of(stored: Record) -> str:
    """For a failed revision, Helm's error."""
    return str(_decode(stored)["info"].get("description", ""))


def as_failed(stored: Record, description: str) -> str:
    """The new data of a revision that is to be unlocked."""
    record = _decode(stored)
    record["info"].update(status="failed", description=description)
    return _encode(record)


def with_apis_replaced(stored: Record, replacements: Replacements) -> str:
    """The new data of a revision that Helm cannot uninstall, because it names kinds that are no longer served."""
    record = _decode(stored)
    documents = documents_of(record.get("manifest") or "")
    record["manifest"] = "---\n".join(_replaced(text, replacements) for text in documents)
    hooks = (
        hook | {"manifest": _replaced(hook.get("manifest") or "", replacements)} for hook in record.get("hooks") or ()
    )
    record["hooks"] = [hook for hook in hooks if hook["manifest"]]
    return _encode(record)


def _replaced(text: str, replacements: Replacements) -> str:
    objects = list(objects_of(text))
    versions = [replacements.get((obj["apiVersion"], obj["kind"]), obj["apiVersion"]) for obj in objects]
    if versions == [obj["apiVersion"] for obj in objects]:
        return text
    served = [obj | {"apiVersion": version} for obj, version in zip(objects, versions, strict=True) if version]
    return "# Source: kubegraft\n" + manifests.dump_all(served) if served else ""


def _encode(record: Obj) -> str:
    return base64.b64encode(base64.b64encode(gzip.compress(orjson.dumps(record)))).decode()


def _decode(stored: Record) -> Obj:
    try:
        record: Obj = orjson.loads(stored.unpacked(MAX_RECORD))
        if isinstance(dig(record, "info", "status"), str):
            return record
    except _UNREADABLE:
        pass
    raise Failure(
        "GetLastReleaseFailed",
        f"Secret {stored.secret_name} is not a Helm release of at most {MAX_RECORD // MIB} MiB; "
        "restore it, or delete it to fall back on the revision before",
    )
