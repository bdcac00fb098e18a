"""JSON and YAML text as plain data, and back."""

import math
import re
from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

import orjson

from controller.installer.klang import allowance, limits
from controller.installer.klang.limits import Abort
from controller.installer.klang.values import INTEGERS, CallFailed
from kube import manifests

_MARKER = re.compile(r"^(---|\.\.\.)(?=[ \t\r\n]|\Z)", re.MULTILINE)
_CONTENT = re.compile(r"^[ \t]*+[^#\s]", re.MULTILINE)
_DIRECTIVE = re.compile(r"^%(?:YAML|TAG) ", re.MULTILINE)
_STRING_OR_SEAM = re.compile(r'"(?:[^"\\]|\\.)*+"?|\}(?=\s*\{)', re.DOTALL)
_TOO_MANY_DOCUMENTS = f"YAML has more than the limit of {limits.DOCUMENTS} documents"
_TOO_MANY = f"JSON or YAML has more than the limit of {limits.DATA_VALUES} values"


class Meter:
    """Copies data, and ends the run once all that it has copied is too much.

    A copy shares nothing, so an edit does not reach the aliases of what it changes.
    """

    def __init__(self) -> None:
        self._values = self._size = 0

    def copy(self, value: Any, depth: int = 0) -> Any:
        self._values += 1
        allowance.spend(1)
        if self._values > limits.DATA_VALUES:
            raise Abort(_TOO_MANY)
        if depth > limits.DATA_DEPTH:
            raise Abort(f"JSON or YAML is nested deeper than the limit of {limits.DATA_DEPTH}")
        if isinstance(value, dict):
            self._weigh(sum(map(len, value)))
            return {key: self.copy(child, depth + 1) for key, child in value.items()}
        if isinstance(value, list):
            return [self.copy(child, depth + 1) for child in value]
        if isinstance(value, str):
            self._weigh(len(value) + depth * value.count("\n"))  # YAML indents each line
        elif isinstance(value, int) and value not in INTEGERS:
            raise CallFailed("it holds an integer that does not fit 64 bits")
        elif not (value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))):
            raise CallFailed("it holds a value that JSON cannot express")
        return value

    def _weigh(self, size: int) -> None:
        allowance.spend(size // 32)
        self._size += size
        limits.check_value_size(self._size)


def from_json(text: str) -> Any:
    # Judged before parsing, which is what takes the memory. Generous, since strings hold commas too.
    if (values := sum(map(text.count, ",[{"))) > 2 * limits.DATA_VALUES:
        raise Abort(_TOO_MANY)
    allowance.spend(values)
    try:
        return Meter().copy(orjson.loads(text.encode()))  # given a string, it leaves a copy attached
    except orjson.JSONDecodeError as error:
        raise CallFailed(f"it is not JSON (line {error.lineno}, column {error.colno})") from None


def to_json(value: Any, *, pretty: bool = False) -> str:
    options = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE if pretty else 0
    return orjson.dumps(Meter().copy(value), option=options).decode()


def split(stream: str) -> list[str]:
    """The documents of a YAML stream as they are written, each with the marker that opens it."""
    allowance.spend(len(stream) // 2)
    starts = [0]
    for marker in _MARKER.finditer(stream):
        starts.append(marker.start() if marker[1] == "---" else stream.find("\n", marker.end()) + 1 or len(stream))
        if len(starts) > limits.DOCUMENTS:
            raise Abort(_TOO_MANY_DOCUMENTS)
    pieces, held = [], ""
    for start, end in pairwise([*starts, len(stream)]):
        piece = stream[start:end]
        # Text outside any `---` is a document only if it has content, or opens the stream.
        if not is_marked(piece) and (_DIRECTIVE.search(piece) or not (_CONTENT.search(piece) if start else piece)):
            held += piece
        else:
            pieces.append(held + piece)
            held = ""
    if pieces and pieces[-1].strip() == "---":
        pieces.pop()
    return pieces


def is_marked(document: str) -> bool:
    return any(marker[1] == "---" for marker in _MARKER.finditer(document))


def from_yaml(document: str) -> Any:
    """One piece of `split`. None if it is empty."""
    if document.lstrip().startswith("{"):
        try:
            return from_json(document)  # JSON allows tabs and escapes that YAML 1.1 does not
        except CallFailed:
            pass
    try:
        if "<<" in document and allowance.is_limited():  # merging copies what an alias only points at
            allowance.spend(manifests.expanded_size(document) // 4)
        _check_count(document)
        first, *others = manifests.load_all(document) or [None]
        if any(each is not None for each in others):
            raise CallFailed("its lines must end in LF or CRLF")
        return Meter().copy(first)
    except manifests.ManifestError as error:
        raise CallFailed(f"it is not YAML ({error})") from None


def to_yaml(value: Any) -> str:
    return manifests.dump(Meter().copy(value), sort_keys=True).removesuffix("...\n")


def documents(stream: str) -> Iterator[Any]:
    """The documents that are not empty."""
    meter = Meter()
    for index, piece in enumerate(_split_json(stream) or split(stream)):
        try:
            if (document := from_yaml(piece)) is not None:
                yield meter.copy(document)
        except CallFailed as failure:
            raise CallFailed(f"document {index}: {failure}") from None


def _split_json(stream: str) -> list[str]:
    """Objects in a row, which kubectl takes too. Empty for any other text."""
    if not stream.lstrip().startswith("{") or _MARKER.search(stream):
        return []
    allowance.spend(len(stream) // 2)
    ends = (found.end() for found in _STRING_OR_SEAM.finditer(stream) if found[0] == "}")
    seams = list(islice(ends, limits.DOCUMENTS))
    if len(seams) == limits.DOCUMENTS:
        raise Abort(_TOO_MANY_DOCUMENTS)
    pieces = [stream[start:end] for start, end in pairwise([0, *seams, len(stream)])]
    return pieces if seams and _is_json(pieces[0]) else []


def _is_json(text: str) -> bool:
    try:
        from_json(text)
    except CallFailed:
        return False
    return True


def _check_count(document: str) -> None:
    if len(document) > limits.DATA_VALUES:
        for count, _ in enumerate(manifests.events(document)):
            if count > limits.DATA_VALUES:
                raise Abort(_TOO_MANY)
