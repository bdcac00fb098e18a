"""JSON input: one value, or several in a row as jq prints them. Lines are worked out only when an error needs one."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import orjson

from kube.manifests import MAX_DEPTH, Loss, ManifestError

_DECODER = json.JSONDecoder()
_NOT_SPACE = re.compile(r"\S")
_NOT_PUNCTUATION = re.compile(r"[^\s,:]")


class _Member(NamedTuple):
    """A field of an object or an item of an array, with its offsets in the text."""

    step: str | int
    start: int
    value_start: int
    value: Any


@dataclass(frozen=True)
class JsonDocument:
    value: Any
    text: str
    start: int
    has_repeats: bool

    @cached_property
    def losses(self) -> list[Loss]:
        return list(self._repeats(self.start)) if self.has_repeats else []

    def line_of(self, path: Iterable[str | int]) -> int:
        """The line of a field, or of the nearest field around it that is there."""
        start = value_start = self.start
        for step in path:
            if not (matches := [each for each in self._members(value_start) if each.step == step]):
                break
            start, value_start = matches[-1].start, matches[-1].value_start
        return self._line_at(start)

    def _repeats(self, offset: int) -> Iterator[Loss]:
        seen: dict[str | int, Any] = {}
        for member in self._members(offset):
            if seen.get(member.step, member.value) != member.value:
                yield Loss.of_repeat(self._line_at(member.start), str(member.step))
            seen[member.step] = member.value
            yield from self._repeats(member.value_start)

    def _members(self, offset: int) -> Iterator[_Member]:
        """Of the value at that offset. The text is known to be valid."""
        opening, index = self.text[offset], 0
        if opening not in "{[":
            return
        start = self._token_after(offset + 1)
        while self.text[start] not in "}]":
            step, value_start = index, start
            if opening == "{":
                step, end = _DECODER.raw_decode(self.text, start)
                value_start = self._token_after(end)
            value, end = _DECODER.raw_decode(self.text, value_start)
            yield _Member(step, start, value_start, value)
            start, index = self._token_after(end), index + 1

    def _token_after(self, offset: int) -> int:
        token = _NOT_PUNCTUATION.search(self.text, offset)
        assert token
        return token.start()

    def _line_at(self, offset: int) -> int:
        return self.text.count("\n", 0, offset) + 1


def json_documents(text: str) -> list[JsonDocument]:
    """Empty for text that is not JSON, which may still be YAML. Raises ManifestError for JSON beyond the limits."""
    documents, end = [], 0
    while found := _NOT_SPACE.search(text, end):
        if found[0] not in "{[":
            return []
        try:
            document, end = _parse(text, found.start())
        except (ValueError, RecursionError):
            return []
        if _is_deeper_than(MAX_DEPTH, document.value):
            raise ManifestError(f"values are nested more than {MAX_DEPTH} deep", document.line_of(()))
        documents.append(document)
    return documents


def _parse(text: str, start: int) -> tuple[JsonDocument, int]:
    """The standard parser finds the end and any repeated key. orjson gives the value, since it refuses NaN."""
    has_repeats = False

    def note_repeats(pairs: list[tuple[str, Any]]) -> None:
        nonlocal has_repeats
        has_repeats |= len(dict(pairs)) < len(pairs)

    _, end = json.JSONDecoder(object_pairs_hook=note_repeats).raw_decode(text, start)
    return JsonDocument(orjson.loads(text[start:end]), text, start, has_repeats), end


def _is_deeper_than(limit: int, value: Any) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return limit == 0 or any(_is_deeper_than(limit - 1, child) for child in children)
