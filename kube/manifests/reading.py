"""From text to values. They are made straight from events: PyYAML's tree of nodes would take ten times their memory."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

from kube.manifests import scalars
from kube.manifests.errors import ManifestError
from kube.manifests.events import Leftover, events
from kube.manifests.limits import check_limits

Lines = dict[int, dict[str | int, int]]
"""For the `id` of each mapping and list, the line of each key or item."""


class Loss(NamedTuple):
    """Something that is written and has no effect. kubectl and Helm drop it without a word."""

    line: int
    key: str
    message: str

    @classmethod
    def of_repeat(cls, line: int, key: str) -> "Loss":
        cure = "is a --- missing above?" if key in ("apiVersion", "kind", "metadata") else "remove one"
        return cls(line, key, f"is set twice, to different values, and the last one counts; {cure}")


@dataclass(frozen=True)
class Document:
    value: Any
    losses: list[Loss]
    first_line: int
    lines: Lines

    def line_of(self, path: Iterable[str | int]) -> int:
        """The line of a field, or of the nearest field around it that is there."""
        value, line = self.value, self.first_line
        for step in path:
            if not isinstance(value, dict | list) or step not in self.lines[id(value)]:
                break
            value, line = value[step], self.lines[id(value)][step]  # type: ignore[index]
        return line


def decode(data: bytes) -> str:
    """A file's text. PowerShell saves UTF-16, and Notepad puts a mark before UTF-8."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ManifestError("this is not UTF-8 or UTF-16 text; save the file as UTF-8", line) from None


def with_final_newline(text: str) -> str:
    """As kubectl reads a file. It matters where the last value is a block of text."""
    return text if text.endswith("\n") else f"{text}\n"


def load_all(text: str) -> list[Any]:
    """Every document of a stream, with None for the empty ones."""
    check_limits(text)
    return [document.value for document in _Builder(text, keeps_lines=False).documents()]


def documents(text: str) -> Iterator[Document]:
    """The same, each with the places of its fields."""
    check_limits(text)
    return _Builder(text, keeps_lines=True).documents()


class _Builder:
    def __init__(self, text: str, *, keeps_lines: bool) -> None:
        self._events, self._keeps_lines = events(text), keeps_lines
        self._keys: dict[str, str] = {}
        self._anchors: dict[str, Any] = {}
        self._losses: list[Loss] = []
        self._lines: Lines = {}

    def documents(self) -> Iterator[Document]:
        """Each is held back until it is known whether a leftover follows it."""
        held: list[Document] = []
        for event in self._events:
            if isinstance(event, Leftover):
                message = "the document ends here, and the rest of it is ignored; check the indentation"
                self._losses.append(Loss(event.line, "", message))
            elif isinstance(event, yaml.DocumentStartEvent):
                yield from held
                self._anchors, self._losses, self._lines = {}, [], {}
                first = next(self._events)
                held = [Document(self._value(first), self._losses, _line(first), self._lines)]
        yield from held

    def _value(self, event: Any) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise ManifestError("found undefined alias", _line(event), event.start_mark.column + 1)  # type: ignore[union-attr]
            return self._anchors[event.anchor]
        if isinstance(event, yaml.ScalarEvent):
            value: Any = self._scalar(event)
        else:
            value = self._mapping() if isinstance(event, yaml.MappingStartEvent) else self._sequence()
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _scalar(self, event: Any) -> scalars.Scalar:
        if not event.tag:
            return event.value if event.style else scalars.plain(event.value)
        if event.tag not in scalars.KNOWN_TAGS:
            message = "a word that starts with ! is a tag, and is ignored; if it is text, put it in quotes"
            self._losses.append(Loss(_line(event), "", message))
        try:
            return scalars.tagged(event.tag, event.value)
        except ValueError:
            raise ManifestError("this value does not fit its tag", _line(event)) from None

    def _sequence(self) -> list[Any]:
        items: list[Any] = []
        lines = self._lines_of(items)
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            if self._keeps_lines:
                lines[len(items)] = _line(event)
            items.append(self._value(event))
        return items

    def _mapping(self) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        lines, written = self._lines_of(mapping), set[str]()
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            key, value, line = self._value(event), self._value(next(self._events)), _line(event)
            # Kubernetes merges where the `<<` stands, so it overrides the keys above it.
            is_merge = _is_merge(event)
            entries = self._merged(value, line, lines) if is_merge else {self._key(key, line): value}
            for name, each in entries.items():
                if name in written and mapping[name] != each:
                    self._losses.append(Loss.of_repeat(line, name))
                mapping[name] = each
                if not is_merge:
                    written.add(name)
                    lines[name] = line
        return mapping

    def _merged(self, value: Any, line: int, lines: dict[str | int, int]) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for source in reversed(value if isinstance(value, list) else [value]):
            if not isinstance(source, dict):
                raise ManifestError("<< takes a mapping, or a list of mappings", line)
            entries |= source
            lines |= self._lines.get(id(source), {})
        return entries

    def _key(self, key: Any, line: int) -> str:
        if isinstance(key, dict | list):
            raise ManifestError("a key must be plain text; is this a template that is not rendered?", line)
        text = scalars.as_key(key)
        return self._keys.setdefault(text, text)  # one copy of each

    def _lines_of(self, collection: object) -> dict[str | int, int]:
        lines: dict[str | int, int] = {}
        if self._keeps_lines:
            self._lines[id(collection)] = lines
        return lines


def _is_merge(event: Any) -> bool:
    is_written_so = isinstance(event, yaml.ScalarEvent) and event.value == "<<"
    return is_written_so and (event.tag in ("!", f"{scalars.TAG}merge") or not (event.tag or event.style))


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
