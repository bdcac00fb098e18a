"""Which files of a folder are manifests. Helm and Kustomize keep much else in YAML files."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kube import manifests
from kube.manifests import ManifestError

SUFFIXES = (".yaml", ".yml", ".json")

_KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_OF_WHOLE_OBJECTS = ("resources", "bases")


@dataclass
class Listing:
    files: list[Path] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)
    """With the reason."""


def listing(folder: Path, *, recursive: bool) -> Listing:
    paths = sorted(path for path in (folder.rglob("*") if recursive else folder.glob("*")) if not path.is_dir())
    result, charts, ingredients = Listing(), set[Path](), set[str]()
    for path in paths:
        if path.name == "Chart.yaml":
            charts.add(path.parent)
        elif path.name in _KUSTOMIZATIONS:
            try:
                ingredients |= {_absolute(path.parent / name) for name in (path.name, *_named_by(path))}
            except (OSError, ManifestError):
                continue  # read as any other file, it gets its error
            result.skipped[path] = "it is skipped, with its patches; for the result, pipe in `kubectl kustomize`"
    for chart in sorted(each for each in charts if charts.isdisjoint(each.parents)):
        result.skipped[chart] = "this chart is skipped; for its objects, pipe in `helm template`"
    for path in paths:
        is_raw = _absolute(path) in ingredients or not charts.isdisjoint(path.parents)
        if path.suffix.lower() in SUFFIXES and not is_raw:
            result.files.append(path)
    return result


def _absolute(path: Path) -> str:
    return os.path.normpath(path.absolute())


def _named_by(kustomization: Path) -> Iterator[str]:
    """Whatever may be the name of a patch, of a generator's source or of a plugin's settings."""
    with kustomization.open("rb") as file:
        text = manifests.decode(file.read(manifests.MAX_CHARACTERS + 1))
    for document in manifests.load_all(text):
        if isinstance(document, dict):
            yield from _texts([value for key, value in document.items() if key not in _OF_WHOLE_OBJECTS])


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value.rpartition("=")[2]  # a generator's source may be key=file
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
