"""Reading a packaged chart, in a stream and within Helm's own limits. Nothing is unpacked to disk."""

import codecs
import gzip
import hashlib
import io
import posixpath
import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from controller.armada.digests import digest
from kube import manifests
from kube.objects import Obj, dig

MIB = 1024 * 1024
MAX_ARCHIVE = 20 * MIB
MAX_UNPACKED = 100 * MIB
MAX_FILE = 5 * MIB
MAX_ENTRIES = 20_000
MAX_NESTING = 10

_SUBCHART = r"(charts/[^/]+/)*"
# Helm stores these parsed, or not at all.
_NOT_STORED_AS_FILES = re.compile(r"charts/.*|Chart\.(yaml|lock)|values\.(yaml|schema\.json)|requirements\.(yaml|lock)")


class BadArchive(ValueError):
    pass


@dataclass(frozen=True)
class Chart:
    title: str
    """Name and version."""
    digest: str
    """Of every file, subcharts included. Packaging the same files again does not change it."""
    outline: str
    """Of the parts that Helm keeps in a release, for comparing with one that others installed."""
    defaults: Mapping[str, str]
    """A digest for each top-level default value."""
    subcharts: bool


def outline(metadata: Obj, files: Mapping[str, bytes]) -> str:
    """`files` gives the SHA-256 of each file by its path."""
    identity = [str(metadata.get(field) or "") for field in ("name", "version", "appVersion")]
    return digest(
        [identity, {path: sha.hex() for path, sha in files.items() if not _NOT_STORED_AS_FILES.fullmatch(path)}]
    )


def default_digests(values: Obj) -> dict[str, str]:
    return {key: digest(_without_nulls(value))[:12] for key, value in values.items() if value is not None}


def inspect(archive: IO[bytes]) -> Chart:
    hashes: dict[str, bytes] = {}
    parsed: dict[str, Obj] = {}
    for path, content in files_of(archive):
        # A lock file is never rendered, and holds the time of the build.
        if not re.fullmatch(rf"{_SUBCHART}(Chart|requirements)\.lock", path):
            hashes[path] = hashlib.sha256(content).digest()
        if path in ("Chart.yaml", "values.yaml"):
            parsed[path] = _mapping(path, content)
    metadata = parsed.get("Chart.yaml")
    if metadata is None:
        raise BadArchive("it has no Chart.yaml in its top folder; make it with `helm package`")
    if not metadata.get("name") or not metadata.get("version"):
        raise BadArchive("its Chart.yaml lacks a name or a version")
    subcharts = {path.split("/")[1] for path in hashes if path.startswith("charts/")}
    dependencies = metadata.get("dependencies")
    if isinstance(dependencies, list):
        subcharts |= {str(dig(each, "alias") or dig(each, "name") or "") for each in dependencies}
    # Helm stores a subchart's section, and `global`, merged with the subchart's own defaults.
    merged = subcharts | {"global"} if subcharts else set()
    try:
        defaults = default_digests(
            {key: each for key, each in parsed.get("values.yaml", {}).items() if key not in merged}
        )
    except (TypeError, OverflowError):
        defaults = {"": "unreadable"}  # equal to no release's
    return Chart(
        title=f"{metadata['name']}-{metadata['version']}"[:200],
        digest=digest({path: sha.hex() for path, sha in hashes.items()}),
        outline=outline(metadata, hashes),
        defaults=defaults,
        subcharts=bool(subcharts),
    )


def write_without_templates(archive: IO[bytes], target: Path) -> None:
    """A copy of which Helm renders only the crds/ of the chart and of its enabled subcharts."""
    with tarfile.open(target, "w:gz", compresslevel=1) as copy:
        for path, content in files_of(archive):
            if not re.match(rf"{_SUBCHART}templates/", path):
                entry = tarfile.TarInfo(f"chart/{path}")
                entry.size = len(content)
                copy.addfile(entry, io.BytesIO(content))


def has_crds_for(archive: IO[bytes], kinds: Iterable[str]) -> bool:
    """Whether crds/ names each of these kinds. By its text, since parsing large CRDs takes too much memory."""
    lacking = {re.compile(rf"""\bkind["']?:\s*["']?{re.escape(kind)}\b""".encode()) for kind in kinds}
    for path, content in files_of(archive):
        if re.match(rf"{_SUBCHART}crds/", path):
            lacking = {kind for kind in lacking if not kind.search(content)}
    return not lacking


def files_of(archive: IO[bytes]) -> Iterator[tuple[str, bytes]]:
    """Each file by its path below the top folder. Packaged subcharts appear as if they were folders."""
    archive.seek(0)
    try:
        yield from _walk(archive, "", _Budget(), 0)
    except EOFError:
        raise BadArchive("it is cut short") from None
    except (tarfile.TarError, gzip.BadGzipFile, zlib.error, RecursionError):
        raise BadArchive("it is not an intact .tgz archive; point at a file made by `helm package`") from None


class _Budget:
    def __init__(self) -> None:
        self.size, self.entries = MAX_UNPACKED, MAX_ENTRIES


class _Metered(gzip.GzipFile):
    """Counts below tarfile, which reads an extended header whole, whatever size it claims."""

    def __init__(self, packed: IO[bytes], budget: _Budget) -> None:
        super().__init__(fileobj=packed, mode="rb")
        self._budget, self.allowance = budget, MIB

    def read(self, size: int | None = -1) -> bytes:
        data = super().read(size)
        self._budget.size -= len(data)
        self.allowance -= len(data)
        if self._budget.size < 0 or self.allowance < 0:
            raise BadArchive(f"it unpacks to more than {MAX_UNPACKED // MIB} MiB, or has an oversized header")
        return data


def _walk(packed: IO[bytes], prefix: str, budget: _Budget, depth: int) -> Iterator[tuple[str, bytes]]:
    if depth > MAX_NESTING:
        raise BadArchive(f"its subcharts are nested more than {MAX_NESTING} deep")
    with _Metered(packed, budget) as stream, tarfile.open(fileobj=stream, mode="r|") as tar:
        for entry in tar:
            budget.entries -= 1
            if budget.entries < 0:
                raise BadArchive(f"it has more than {MAX_ENTRIES} entries")
            if entry.size > MAX_FILE:
                raise BadArchive(f"{entry.name[:200]!r} is larger than Helm's limit of {MAX_FILE // MIB} MiB")
            stream.allowance = entry.size + MIB
            if not entry.isfile() or (file := tar.extractfile(entry)) is None:
                continue
            path = posixpath.normpath(entry.name.replace("\\", "/").partition("/")[2])
            if re.fullmatch(rf"{_SUBCHART}charts/[^/_.][^/]*\.tgz", path):
                folder = f"{prefix}{path.removesuffix('.tgz')}/"
                yield from _walk(io.BytesIO(file.read()), folder, budget, depth + 1)
            else:
                yield prefix + path, file.read().removeprefix(codecs.BOM_UTF8)
        while stream.read(64 * 1024):  # gzip's checksum comes last
            pass


def _mapping(path: str, content: bytes) -> Obj:
    try:
        document: object = next(filter(None, manifests.load_all(manifests.decode(content))), {})
    except manifests.ManifestError as error:
        raise BadArchive(f"its {path} is not valid YAML: {error}") from None
    if not isinstance(document, dict):
        raise BadArchive(f"its {path} is not a map")
    return document


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return value
