"""From the names after `-f` to objects that know where they came from."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import click

from crds.model import field_path
from kube import manifests
from kube.manifests import Document, ManifestError
from kube.objects import Obj, dig
from kubegraft.offline import folders
from kubegraft.offline.json_documents import JsonDocument, json_documents
from kubegraft.terminal import one_line, warn

MAX_FILE_BYTES = 16 * 1024 * 1024
MAX_TOTAL_BYTES = 64 * 1024 * 1024

Steps = tuple[str | int, ...]


class Problem(NamedTuple):
    file: str
    line: int | None
    object: str
    field: str
    message: str

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return one_line(": ".join(filter(None, [place, self.object, self.field, self.message])))


class BadInput(click.ClickException):
    def __init__(self, problems: Sequence[Problem]) -> None:
        super().__init__("\n       ".join(map(str, problems)))


@dataclass(frozen=True)
class Item:
    """One object: a document, or an item of a List."""

    obj: Obj
    file: str
    document: Document | JsonDocument
    within: Steps = ()

    @property
    def name(self) -> str:
        return str(dig(self.obj, "metadata", "name") or "")

    @property
    def namespace(self) -> str:
        return str(dig(self.obj, "metadata", "namespace") or "")

    @property
    def title(self) -> str:
        return "/".join(filter(None, [str(self.obj.get("kind") or ""), self.name]))

    def is_a(self, api_version: str, kind: str) -> bool:
        return (self.obj.get("apiVersion"), self.obj.get("kind")) == (api_version, kind)

    def problem(self, steps: Steps, message: str) -> Problem:
        line = self.document.line_of((*self.within, *steps))
        return Problem(self.file, line, self.title, field_path(steps), message)


@dataclass
class Reading:
    items: list[Item] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    """What is wrong with the files, or the parts of them, that could not be read."""
    warnings: list[Problem] = field(default_factory=list)


def read(names: Sequence[str], *, recursive: bool = False) -> Reading:
    if not names and sys.stdin.isatty():
        raise click.UsageError("name a file or a folder with -f, or pipe manifests in")
    reading, total = Reading(), 0
    for name in dict.fromkeys(names or ["-"]):
        for file in _files(name, reading, recursive=recursive):
            label = "<stdin>" if file == "-" else file
            try:
                data = _contents(file)
                if (total := total + len(data)) > MAX_TOTAL_BYTES:
                    message = f"together the files are larger than {MAX_TOTAL_BYTES >> 20} MiB; pass fewer at a time"
                    reading.problems.append(Problem(label, None, "", "", message))
                    return reading
                parse(manifests.decode(data), label, reading)
            except ManifestError as error:
                reading.problems.append(Problem(label, error.line, "", "", error.in_line))
    return reading


def read_all(names: Sequence[str], *, recursive: bool = False) -> list[Item]:
    reading = read(names, recursive=recursive)
    for warning in reading.warnings:
        warn(str(warning))
    if reading.problems:
        raise BadInput(reading.problems)
    if reading.warnings and not reading.items:
        raise click.ClickException("nothing of the input is left to work on")
    return reading.items


def parse(text: str, file: str, reading: Reading) -> None:
    # Files joined with `cat` keep their byte-order marks.
    text = manifests.with_final_newline(text.replace("\n\ufeff", "\n"))
    documents: Iterable[Document | JsonDocument] = json_documents(text) or manifests.documents(text)
    for document in documents:
        reading.warnings += [Problem(file, loss.line, "", loss.key, loss.message) for loss in document.losses]
        for each in _unpacked(Item({}, file, document), document.value):
            if isinstance(each, Item):
                reading.items.append(each)
            else:
                reading.problems.append(each)


def _unpacked(place: Item, value: object) -> Iterator[Item | Problem]:
    if isinstance(value, list) and not place.within:
        for index, each in enumerate(value):
            yield from _unpacked(replace(place, within=(index,)), each)
    elif not isinstance(value, dict):
        if value is not None:
            yield place.problem((), "this is not a Kubernetes object, which has an apiVersion and a kind")
    elif (kind := str(value.get("kind"))).endswith("List") and isinstance(value.get("items", 0), list | None):
        # The items of a DeploymentList, as the API server sends one, leave their type to the list.
        implied = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")} if kind != "List" else {}
        for index, each in enumerate(value["items"] or ()):
            inner = replace(place, within=(*place.within, "items", index))
            yield from _unpacked(inner, implied | each if isinstance(each, dict) else each)
    elif value:
        yield replace(place, obj=value)


def _files(name: str, reading: Reading, *, recursive: bool) -> list[str]:
    if name == "-" or not Path(name).is_dir():
        return [name]
    found = folders.listing(Path(name), recursive=recursive)
    reading.warnings += [Problem(str(path), None, "", "", why) for path, why in found.skipped.items()]
    if not found.files and not found.skipped:
        hint = "" if recursive else "; -R reads the folders inside it"
        reading.problems.append(Problem(name, None, "", "", f"this folder has no .yaml, .yml or .json file{hint}"))
    return list(map(str, found.files))


def _contents(file: str) -> bytes:
    if re.match(r"https?://", file):
        raise ManifestError("this command works offline; download the file, or pipe it in")
    try:
        with click.open_file(file, "rb") as stream:
            data: bytes = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ManifestError(f"cannot read it: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        raise ManifestError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB; split it")
    return data
