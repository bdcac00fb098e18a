"""What is kept of a chart: enough to tell it from another, and to guess what helm will need for it."""

import hashlib
import re
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import IO, NamedTuple

from controller.armada.digests import default_digests, digest
from controller.armada.source.archive import MAX_FILE, SUBCHART, BadArchive, files_of
from controller.runtime.context import Context
from controller.runtime.parsing import parse, yaml_size
from kube import manifests
from kube.objects import Obj, dig

# Helm stores these parsed, or not at all.
_NOT_STORED_AS_FILES = re.compile(r"charts/.*|Chart\.(yaml|lock)|values\.(yaml|schema\.json)|requirements\.(yaml|lock)")
# Two files that are kept, one that is being read, and the subchart that it is in.
_READING_BYTES = 4 * MAX_FILE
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
    texts = {"values.yaml": ""}
    with context.memory.extra(_READING_BYTES):
        with _ONE_READER:
            for path, content in files_of(archive):
                sizes[path] = len(content)
                # A lock file is never rendered, and holds the time of the build.
                if not re.fullmatch(rf"{SUBCHART}(Chart|requirements)\.lock", path):
                    hashes[path] = hashlib.sha256(content).hexdigest()
                if path in ("Chart.yaml", "values.yaml"):
                    texts[path] = _text(path, content)
        if "Chart.yaml" not in texts:
            raise BadArchive("it has no Chart.yaml in its top folder; make it with `helm package`")
        metadata = parse(context, yaml_size(texts["Chart.yaml"]), _metadata, texts["Chart.yaml"])
        subcharts = {path.split("/")[1] for path in hashes if path.startswith("charts/")} | metadata.dependencies
        # Helm stores a subchart's section, and `global`, merged with the subchart's own defaults.
        merged = subcharts | {"global"} if subcharts else set()
        defaults = parse(context, yaml_size(texts["values.yaml"]), _defaults, texts["values.yaml"], merged)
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


def _metadata(text: str) -> Metadata:
    metadata = Metadata.of(_mapping("Chart.yaml", text))
    if not metadata.name or not metadata.version:
        raise BadArchive("its Chart.yaml lacks a name or a version")
    return metadata


def _defaults(text: str, without: Collection[str]) -> dict[str, bytes]:
    values = _mapping("values.yaml", text)
    try:
        return default_digests({key: each for key, each in values.items() if key not in without})
    except OverflowError:
        return {"": b"unreadable"}  # equal to no release's


def _text(path: str, content: bytes) -> str:
    try:
        return manifests.decode(content)
    except manifests.ManifestError as error:
        raise BadArchive(f"its {path} is not valid YAML: {error}") from None


def _mapping(path: str, text: str) -> Obj:
    try:
        document: object = next(filter(None, manifests.load_all(text)), {})
    except manifests.ManifestError as error:
        raise BadArchive(f"its {path} is not valid YAML: {error}") from None
    if not isinstance(document, dict):
        raise BadArchive(f"its {path} is not a map")
    return document
