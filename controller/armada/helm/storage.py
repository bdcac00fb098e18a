"""Helm's release Secrets: the one record of what is installed, and of who is at work on it.

Our own notes are labels on those Secrets. Helm copies labels to later revisions, whoever makes
them, so a note counts only on the revision whose number it carries.
"""

import base64
import gzip
import hashlib
import io
import re
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

import orjson

from controller.armada.digests import digest
from controller.armada.source.archive import MIB, default_digests, outline
from controller.runtime.failures import Failure
from kube import manifests
from kube.client import Client, Selection
from kube.objects import Key, Obj, dig, labels_of
from kube.resources import SECRETS

REVISION = "kubegraft.armada.airshipit.org/revision"
CHART = "kubegraft.armada.airshipit.org/chart"
VALUES = "kubegraft.armada.airshipit.org/values"
SOURCE = "kubegraft.armada.airshipit.org/source"
UNINSTALL = "kubegraft.armada.airshipit.org/uninstall"
ROLLBACK = "kubegraft.armada.airshipit.org/rollback"
"""On a failed upgrade that is to be undone: its revision, a dot, and the generation that asked for it."""

# A Secret's 1 MiB unpacks to about ten times that at most, unless it was made to exhaust us.
MAX_RECORD = 32 * MIB


@dataclass(frozen=True)
class Revision:
    """What a Secret's metadata says."""

    number: int
    status: str
    labels: Mapping[str, str]
    touched: float
    """When Helm last wrote it, in Unix seconds."""
    resource_version: str = ""

    @property
    def ours(self) -> bool:
        return self.labels.get(REVISION) == str(self.number)


@dataclass(frozen=True)
class Contents:
    """What its payload says, in short."""

    status: str
    title: str
    values: str
    outline: str
    defaults: Mapping[str, str]
    workloads: tuple[tuple[str, Key], ...] = ()
    """The kind and key of each Deployment, StatefulSet and DaemonSet."""


@dataclass(frozen=True)
class Release:
    history: tuple[Revision, ...]
    """Oldest first, and never empty."""
    contents: Contents
    """Of the newest revision."""

    @property
    def newest(self) -> Revision:
        return self.history[-1]

    @property
    def status(self) -> str:
        return self.contents.status


class ReleaseStore:
    def __init__(self, client: Client, release: Key) -> None:
        self._client, self._release = client, release

    def secret(self, number: int) -> Key:
        return Key(self._release.namespace, f"sh.helm.release.v1.{self._release.name}.v{number}")

    def history(self) -> tuple[Revision, ...]:
        labels = f"owner=helm,name={self._release.name}"
        pages = self._client.pages(Selection(SECRETS, self._release.namespace, labels, metadata_only=True))
        found = (_revision(secret) for page in pages for secret in page["items"])
        return tuple(sorted(filter(None, found), key=lambda revision: revision.number))

    def read(self, known: Release | None) -> Release | None:
        """The release as it is now. The payload is fetched only if it is not the one `known` has."""
        if not (history := self.history()):
            return None
        if known and known.newest == history[-1]:
            return Release(history, known.contents)
        if (secret := self._client.find(SECRETS, self.secret(history[-1].number))) is None:
            return self.read(None) if self.history() != history else None
        # Helm may have written since the list, and the labels must be those of this payload.
        return Release((*history[:-1], _revision(secret) or history[-1]), self._contents(secret))

    def record(self, number: int) -> Obj:
        """A revision in full. It holds values and rendered Secrets."""
        return _decode(self._client.get(SECRETS, self.secret(number)))

    def note(self, revision: Revision, labels: Mapping[str, str], *, fail_as: str = "") -> None:
        """Label a revision, and with `fail_as` unlock it. Raises Conflict if it has changed since it was seen."""
        secret = self._client.get(SECRETS, self.secret(revision.number))
        secret["metadata"]["resourceVersion"] = revision.resource_version
        secret["metadata"]["labels"].update(labels)
        if fail_as:
            record = _decode(secret)
            record["info"].update(status="failed", description=fail_as)
            secret["metadata"]["labels"]["status"] = "failed"
            packed = gzip.compress(orjson.dumps(record))
            secret["data"]["release"] = base64.b64encode(base64.b64encode(packed)).decode()
        self._client.replace(SECRETS, secret)

    def _contents(self, secret: Obj) -> Contents:
        record = _decode(secret)
        chart = record.get("chart") or {}
        metadata = chart.get("metadata") or {}
        files = {
            file["name"]: hashlib.sha256(base64.b64decode(file.get("data") or "")).digest()
            for file in (*(chart.get("templates") or ()), *(chart.get("files") or ()))
        }
        workloads = (
            (obj["kind"], Key(obj["metadata"].get("namespace") or self._release.namespace, obj["metadata"]["name"]))
            for obj in objects_of(record.get("manifest") or "", mentioning="apps/v1")
            if obj["apiVersion"] == "apps/v1" and obj["kind"] in ("Deployment", "StatefulSet", "DaemonSet")
        )
        return Contents(
            status=record["info"]["status"],
            title=f"{metadata.get('name')}-{metadata.get('version')}"[:200],
            values=digest(record.get("config") or {}),
            outline=outline(metadata, files),
            defaults=default_digests(chart.get("values") or {}),
            workloads=tuple(workloads),
        )


def objects_of(manifest: str, *, mentioning: str = "", strict: bool = False) -> Iterator[Obj]:
    """The objects that Helm rendered, parsed one file at a time to keep memory low."""
    for text in re.split(r"(?m)^---\n(?=# Source: )", manifest):
        try:
            documents = manifests.load_all(text) if mentioning in text else []
        except manifests.ManifestError:
            if strict:
                raise
            continue  # Helm's parser forgives a little more than ours
        for document in documents:
            for obj in (dig(document, "items") or ()) if dig(document, "kind") == "List" else [document]:
                if all(isinstance(dig(obj, *path), str) for path in (["apiVersion"], ["kind"], ["metadata", "name"])):
                    yield obj


def _revision(secret: Obj) -> Revision | None:
    labels, metadata = labels_of(secret), secret["metadata"]
    if not labels.get("version", "").isdigit():
        return None
    stamps = [int(stamp) for name in ("createdAt", "modifiedAt") if (stamp := labels.get(name, "")).isdigit()]
    touched = max(stamps, default=datetime.fromisoformat(metadata["creationTimestamp"]).timestamp())
    return Revision(int(labels["version"]), labels.get("status", ""), labels, touched, metadata["resourceVersion"])


def _decode(secret: Obj) -> Obj:
    try:
        data = base64.b64decode(base64.b64decode(secret["data"]["release"]))
        if data.startswith(b"\x1f\x8b\x08"):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_RECORD)
        record: Obj = orjson.loads(data)
        if isinstance(dig(record, "info", "status"), str):
            return record
    except (KeyError, ValueError, OSError, EOFError, zlib.error):
        pass
    raise Failure(
        "GetLastReleaseFailed",
        f"Secret {secret['metadata']['name']} is not a Helm release of at most {MAX_RECORD // MIB} MiB; "
        "restore it, or delete it to fall back on the revision before",
    )
