"""Reading a packaged chart, in a stream and within Helm's own limits. Nothing is unpacked to disk."""

import codecs
import gzip
import hashlib
import io
import posixpath
import re
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

from controller.runtime.memory import MIB

MAX_ARCHIVE = 20 * MIB
MAX_UNPACKED = 100 * MIB
MAX_FILE = 5 * MIB
MAX_ENTRIES = 20_000
MAX_NESTING = 10

SUBCHART = r"(charts/[^/]+/)*"


class BadArchive(ValueError):
    pass


def write_without_templates(archive: IO[bytes], target: Path) -> None:
    """A copy of which Helm renders only the crds/ of the chart and of its enabled subcharts."""
    with tarfile.open(target, "w:gz", compresslevel=1) as copy:
        for path, content in files_of(archive):
            if not re.match(rf"{SUBCHART}templates/", path):
                entry = tarfile.TarInfo(f"chart/{path}")
                entry.size = len(content)
                copy.addfile(entry, io.BytesIO(content))


def has_crds_for(archive: IO[bytes], kinds: Iterable[str]) -> bool:
    """Whether crds/ names each of these kinds. By its text, since parsing large CRDs takes too much memory."""
    lacking = {re.compile(rf"""\bkind["']?:\s*["']?{re.escape(kind)}\b""".encode()) for kind in kinds}
    for path, content in files_of(archive):
        if re.match(rf"{SUBCHART}crds/", path):
            lacking = {kind for kind in lacking if not kind.search(content)}
    return not lacking


def sha256_of(file: IO[bytes]) -> str:
    file.seek(0)
    checksum = hashlib.sha256()
    while chunk := file.read(64 * 1024):
        checksum.update(chunk)
    return checksum.hexdigest()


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
            if re.fullmatch(rf"{SUBCHART}charts/[^/_.][^/]*\.tgz", path):
                folder = f"{prefix}{path.removesuffix('.tgz')}/"
                yield from _walk(io.BytesIO(file.read()), folder, budget, depth + 1)
            else:
                yield prefix + path, file.read().removeprefix(codecs.BOM_UTF8)
        while stream.read(64 * 1024):  # gzip's checksum comes last
            pass
