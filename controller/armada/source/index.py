"""Finding one chart's versions in a repository's index.yaml, which is too large to be held in memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import yaml

from controller.armada.source.archive import BadArchive
from controller.runtime.memory import MIB
from kube.manifests import MAX_DEPTH

# The largest public one, Bitnami's, is about half of that.
MAX_INDEX = 64 * MIB
MAX_VERSIONS = 20_000

Step = str | int | None
"""A key, a position in a list, or None where a key comes next."""


def urls_by_version(index: Path, chart: str) -> dict[str, str]:
    """Each as the index spells it, so a URL may be relative."""
    versions: dict[Step, str] = {}
    urls: dict[Step, str] = {}
    is_index = False
    try:
        with index.open("rb") as file:
            for path, text in _scalars(file):
                is_index = is_index or path == ["apiVersion"]
                match path:
                    case ["entries", name, position, "version"] if name == chart:
                        versions[position] = text
                    case ["entries", name, position, "urls", 0] if name == chart:
                        urls[position] = text
                if max(len(versions), len(urls)) > MAX_VERSIONS:
                    raise BadArchive(f"it lists more than {MAX_VERSIONS} versions of {chart}")
    except yaml.YAMLError:
        is_index = False
    if not is_index:
        raise BadArchive("its index.yaml is not a Helm repository's; give the URL that `helm repo add` takes")
    # Of two entries for one version, Helm takes the first.
    return {version: urls[position] for position, version in reversed(versions.items()) if position in urls}


def _scalars(file: IO[bytes]) -> Iterator[tuple[list[Step], str]]:
    """Every value as text, with the way to it."""
    path: list[Step] = []
    event: Any
    for event in yaml.parse(file, yaml.CSafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            path.append(0 if isinstance(event, yaml.SequenceStartEvent) else None)
            if len(path) > MAX_DEPTH:
                raise yaml.YAMLError
        elif isinstance(event, yaml.CollectionEndEvent):
            path.pop()
            _advance(path)
        elif isinstance(event, yaml.ScalarEvent) and path and path[-1] is None:
            path[-1] = event.value
        elif isinstance(event, yaml.ScalarEvent):
            yield path, event.value
            _advance(path)
        elif isinstance(event, yaml.AliasEvent):
            _advance(path)


def _advance(path: list[Step]) -> None:
    if path:
        path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
