"""What is kept of a chart: enough to tell it from another, and to guess what helm will need for it."""

import hashlib
import re
import tempfile
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, NamedTuple

from controller.armada.digests import default_digests, digest
from controller.armada.source.archive import MAX_FILE, SUBCHART, BadArchive, files_of
from controller.runtime.context import Context
from controller.runtime.parsing import SMALL, parse, yaml_size
from kube import manifests
from kube.objects import Obj, dig

# Helm stores these parsed, or not at all.
_NOT_STORED_AS_FILES = re.compile(r"charts/.*|Chart\.(yaml|lock)|values\.(yaml|schema\.json)|requirements\.(yaml|lock)")
# A file, the subchart that it is in, and a copy.
_READING_BYTES = 3 * MAX_FILE
# Threads take turns anyway, and each further one would delay those that have to be punctual.
_ONE_READER = threading.Lock()


@dataclass(frozen=True)
class Chart:
    title: str
    """Name and version."""
    digest: str
    """Of every file, subcharts included. Packaging the same files again does not change it."""
    outline: str
    """Of the parts that Helm keeps in a release, for comparing with one that others installed."""
    defaults: Mapping[str, bytes]
    subcharts: bool
    has_crds: bool = False
    size: int = 0
    """Of all files, unpacked."""
    values_size: int = 0
    """Of its values.yaml and those of its subcharts."""


class Metadata(NamedTuple):
    """From Chart.yaml."""

    name: str
    version: str
    app_version: str
    dependencies: frozenset[str] = frozenset()

    @classmethod
    def of(cls, fields: Obj) -> "Metadata":
        listed = fields.get("dependencies")
        names = (dig(each, "alias") or dig(each, "name") for each in listed) if isinstance(listed, list) else ()
        name, version, app_version = (str(fields.get(field) or "") for field in ("name", "version", "appVersion"))
        return cls(name, version, app_version, frozenset(map(str, names)))

    @property
    def title(self) -> str:
        return f"{self.name}-{self.version}"[:200]

    def outline(self, files: Mapping[str, str]) -> str:
        """`files` gives the SHA-256 of each file by its path."""
        return digest(
            [self[:3], {path: sha for path, sha in files.items() if not _NOT_STORED_AS_FILES.fullmatch(path)}]
        )


def inspect(archive: IO[bytes], context: Context) -> Chart:
    hashes: dict[str, str] = {}
    sizes: dict[str, int] = {}
    # On disk, so that nothing is held while there is no memory to parse them.
    with tempfile.TemporaryDirectory(prefix="kubegraft-chart-") as folder:
        description, values = Path(folder, "Chart.yaml"), Path(folder, "values.yaml")
        values.touch()
        with context.memory.extra(_READING_BYTES), _ONE_READER:
            for path, content in files_of(archive):
                sizes[path] = len(content)
                # A lock file is never rendered, and holds the time of the build.
                if not re.fullmatch(rf"{SUBCHART}(Chart|requirements)\.lock", path):
                    hashes[path] = hashlib.sha256(content).hexdigest()
                if path in (description.name, values.name):
                    Path(folder, path).write_bytes(content)
        if not description.exists():
            raise BadArchive("it has no Chart.yaml in its top folder; make it with `helm package`")
        metadata = parse(context, _size(description), _metadata, description)
        subcharts = {path.split("/")[1] for path in hashes if path.startswith("charts/")} | metadata.dependencies
        # Helm stores a subchart's section, and `global`, merged with the subchart's own defaults.
        defaults = parse(context, _size(values), _defaults, values, subcharts | {"global"} if subcharts else set())
    return Chart(
        title=metadata.title,
        digest=digest(hashes),
        outline=metadata.outline(hashes),
        defaults=defaults,
        subcharts=bool(subcharts),
        has_crds=any(re.match(rf"{SUBCHART}crds/", path) for path in sizes),
        size=sum(sizes.values()),
        values_size=sum(size for path, size in sizes.items() if re.fullmatch(rf"{SUBCHART}values\.yaml", path)),
    )


def _size(file: Path) -> int:
    size = file.stat().st_size
    return size if size > SMALL else yaml_size(file.read_text("utf-8", "replace"))


def _metadata(file: Path) -> Metadata:
    metadata = Metadata.of(_mapping(file))
    if not metadata.name or not metadata.version:
        raise BadArchive("its Chart.yaml lacks a name or a version")
    return metadata


def _defaults(file: Path, without: Collection[str]) -> dict[str, bytes]:
    try:
        return default_digests({key: each for key, each in _mapping(file).items() if key not in without})
    except OverflowError:
        return {"": b"unreadable"}  # equal to no release's


def _mapping(file: Path) -> Obj:
    try:
        document: object = next(filter(None, manifests.load_all(manifests.decode(file.read_bytes()))), {})
    except manifests.ManifestError as error:
        raise BadArchive(f"its {file.name} is not valid YAML: {error}") from None
    if not isinstance(document, dict):
        raise BadArchive(f"its {file.name} is not a map")
    return document
