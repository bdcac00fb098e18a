"""YAML as Kubernetes reads it.

PyYAML's YAML 1.1 turns `2026-01-01` into a date and `1:30` into 90, refuses a bare `=`, and leaves
`1e3`, `0o17` and `y` as text. Kubernetes does the opposite in each case. All YAML goes through here.
"""

import json
import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

import yaml

MAX_CHARACTERS = 16 * 1024 * 1024
MAX_DEPTH = 200
# With aliases written out. Far above any real stream, and far below an alias bomb.
MAX_NODES = 2_000_000

_TAG = "tag:yaml.org,2002:"
_MERGE = f"{_TAG}merge"
_COLLECTION_TAGS = {
    yaml.MappingStartEvent: (None, "!", f"{_TAG}map", f"{_TAG}set"),
    yaml.SequenceStartEvent: (None, "!", f"{_TAG}seq", f"{_TAG}omap", f"{_TAG}pairs"),
}
_TRUE = "y|Y|yes|Yes|YES|true|True|TRUE|on|On|ON"
_FALSE = "n|N|no|No|NO|false|False|FALSE|off|Off|OFF"
_PLAIN_SCALARS = (
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", f"{_TRUE}|{_FALSE}", list("yYnNtTfFoO")),
    ("merge", r"<<", ["<"]),
    (
        "int",
        r"[-+]?(0[bB][01][01_]*|0[oO][0-7][0-7_]*|0[0-7_]*|0[xX][0-9a-fA-F][0-9a-fA-F_]*|[1-9][0-9_]{0,18})",
        list("-+0123456789"),
    ),
    (
        "float",
        r"[-+]?(\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?",
        list("-+0123456789."),
    ),
)


class ManifestError(ValueError):
    """Text that is not usable YAML. The message gives the place but never quotes the text."""

    def __init__(self, cause: str, line: int | None = None, column: int | None = None) -> None:
        self.line, self.in_line = line, f"column {column}: {cause}" if column else cause
        """The number of the line, and the rest of the message."""
        super().__init__(cause, line, column)

    def __str__(self) -> str:
        cause, line, column = self.args
        return f"line {line}{',' if column else ':'} {self.in_line}" if line else str(cause)


class Repeat(NamedTuple):
    """A key that a mapping sets twice, to different values. Programs disagree on which one counts."""

    key: str
    line: int


@dataclass(frozen=True)
class Document:
    value: Any
    node: yaml.Node
    repeats: tuple[Repeat, ...]

    def line_of(self, path: Iterable[str | int]) -> int:
        """The line of a field, or of the nearest field around it that is there."""
        node, line = self.node, self.node.start_mark.line
        for step in path:
            if (found := _child(node, step)) is None:
                break
            line, node = found[0].start_mark.line, found[1]
        return int(line) + 1


def _child(node: yaml.Node, step: str | int) -> tuple[yaml.Node, yaml.Node] | None:
    """The node that introduces a field or an item, and the node of its value."""
    if isinstance(node, yaml.SequenceNode) and isinstance(step, int) and step < len(node.value):
        return node.value[step], node.value[step]
    if not isinstance(node, yaml.MappingNode):
        return None
    for key, value in reversed(node.value):
        if key.tag == _MERGE:
            if found := next(filter(None, (_child(source, step) for source in _merged(value))), None):
                return found
        elif key.value == step:
            return key, value
    return None


def _merged(node: yaml.Node) -> list[yaml.Node]:
    return node.value if isinstance(node, yaml.SequenceNode) else [node]


class Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012 - PyYAML's own way of starting afresh


class _Builder:
    """Makes values straight from the parser's events. PyYAML's tree of nodes would take ten times their memory."""

    def __init__(self, text: str) -> None:
        self._loader = Loader(text)
        self._anchors: dict[str | None, Any] = {}
        self._keys: dict[str, str] = {}
        self._repeats: list[Repeat] = []

    def documents(self) -> Iterator[tuple[Any, tuple[Repeat, ...]]]:
        while event := self._next():
            if isinstance(event, yaml.DocumentStartEvent):
                self._anchors, self._repeats = {}, []
                yield self._value(self._next()), tuple(self._repeats)

    def _next(self) -> Any:
        return self._loader.get_event()

    def _value(self, event: Any) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise ManifestError("found undefined alias", _line(event), _column(event))
            return self._anchors[event.anchor]
        if isinstance(event, yaml.ScalarEvent):
            value = self._scalar(event)
        elif event.tag not in _COLLECTION_TAGS[type(event)]:
            raise ManifestError("this value does not fit its tag", _line(event))
        else:
            value = self._mapping() if isinstance(event, yaml.MappingStartEvent) else self._sequence()
        if event.anchor:
            self._anchors[event.anchor] = value
        return value

    def _scalar(self, event: Any) -> Any:
        if (tag := self._tag(event)) == f"{_TAG}str":
            return event.value
        if any(tag in tags for tags in _COLLECTION_TAGS.values()):
            raise ManifestError("this value does not fit its tag", _line(event))
        return self._loader.construct_document(yaml.ScalarNode(tag, event.value, event.start_mark, event.end_mark))

    def _tag(self, event: Any) -> str:
        explicit = event.tag not in (None, "!")
        return str(event.tag if explicit else self._loader.resolve(yaml.ScalarNode, event.value, event.implicit))  # type: ignore[no-untyped-call]

    def _sequence(self) -> list[Any]:
        items = []
        while not isinstance(event := self._next(), yaml.SequenceEndEvent):
            items.append(self._value(event))
        return items

    def _mapping(self) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        written: set[str] = set()
        while not isinstance(event := self._next(), yaml.MappingEndEvent):
            key, value, line = self._value(event), self._value(self._next()), _line(event)
            # Kubernetes merges where the `<<` stands, so it overrides the keys above it.
            merging = key == "<<" and isinstance(event, yaml.ScalarEvent) and self._tag(event) == _MERGE
            entries = _entries_to_merge(value, line) if merging else {self._key(key, line): value}
            self._repeats += [Repeat(key, line) for key in entries if key in written and mapping[key] != entries[key]]
            mapping |= entries
            if not merging:
                written.update(entries)
        return mapping

    def _key(self, key: Any, line: int) -> str:
        if isinstance(key, dict | list):
            raise ManifestError("a key must be plain text; is this a template that is not rendered?", line)
        text = _as_key(key)
        return self._keys.setdefault(text, text)  # one copy of each


def _entries_to_merge(value: Any, line: int) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for source in reversed(value if isinstance(value, list) else [value]):
        if not isinstance(source, dict):
            raise ManifestError("<< takes a mapping, or a list of mappings", line)
        entries |= source
    return entries


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _column(event: Any) -> int:
    return int(event.start_mark.column) + 1


def _as_key(key: Any) -> str:
    return key if isinstance(key, str) else "null" if key is None else str(key).lower().removesuffix(".0")


class _Dumper(yaml.SafeDumper):
    """Quotes whatever either PyYAML or Kubernetes would not read back as text."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _integer(loader: Loader, node: yaml.ScalarNode) -> int:
    digits = node.value.replace("_", "")
    return int(digits, 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 0)


def _float(loader: Loader, node: yaml.ScalarNode) -> float | str:
    """What overflows stays text, as a commit hash such as 12e4567 does in Kubernetes."""
    number = float(node.value.replace("_", ""))
    return number if math.isfinite(number) else str(node.value)


def _verbatim(loader: Loader, node: yaml.ScalarNode) -> str:
    return str(loader.construct_scalar(node))


def _text(dumper: _Dumper, text: str) -> yaml.ScalarNode:
    # Only double quotes preserve the line breaks that are not a newline.
    style = '"' if re.search("[\r\x85\u2028\u2029]", text) else "|" if "\n" in text else None
    return dumper.represent_scalar(f"{_TAG}str", text, style=style)


for _name, _pattern, _first in _PLAIN_SCALARS:
    for _side in (Loader, _Dumper):
        _side.add_implicit_resolver(_TAG + _name, re.compile(rf"(?:{_pattern})\Z"), _first)
Loader.add_constructor(f"{_TAG}bool", lambda _, node: bool(re.fullmatch(_TRUE, node.value)))
Loader.add_constructor(f"{_TAG}int", _integer)
Loader.add_constructor(f"{_TAG}float", _float)
for _name in ("timestamp", "merge"):
    Loader.add_constructor(_TAG + _name, _verbatim)
# Kubernetes drops every underscore before it tries a number, and knows more ways to write a time.
for _pattern in (
    r"[-+]?(?=[0-9_.])[0-9_]*(\.[0-9_]*)?([eE][-+_0-9]+)?",
    r"[-+_]*0_*[xXoObB][-+_0-9a-fA-F]+",
    r"\d{4}-\d\d?-\d\d?([Tt ].*)?",
):
    _Dumper.add_implicit_resolver(f"{_TAG}float", re.compile(rf"{_pattern}\Z"), list("-+0123456789."))
_Dumper.add_representer(str, _text)


def decode(data: bytes) -> str:
    """A file's text. PowerShell saves UTF-16, and Notepad puts a mark before UTF-8."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ManifestError("this is not UTF-8 or UTF-16 text; save the file as UTF-8", line) from None


def load_all(text: str) -> list[Any]:
    """Every document of a stream, with None for the empty ones."""
    with _explained(text):
        check_limits(text)
        return [value for value, _ in _Builder(text).documents()]


def documents(text: str) -> Iterator[Document]:
    """The same, each with the places of its fields."""
    with _explained(text):
        check_limits(text)
        for (value, repeats), node in zip(_Builder(text).documents(), yaml.compose_all(text, Loader), strict=True):
            yield Document(value, node, repeats)


@contextmanager
def _explained(text: str) -> Iterator[None]:
    try:
        yield
    except ManifestError:
        raise
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        cause = (mark and _slip(text, mark.index)) or str(error.problem)
        if cause.startswith("could not determine a constructor"):  # it quotes the tag, which may be a password
            cause = "this is an unknown tag; if it is text that starts with !, put it in quotes"
        raise (ManifestError(cause, mark.line + 1, mark.column + 1) if mark else ManifestError(cause)) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise ManifestError("it holds a control character; remove it", line) from None
    except (yaml.YAMLError, ValueError, TypeError, AttributeError):
        raise ManifestError("it holds a control character, or a value that does not fit its tag") from None


def _slip(text: str, index: int) -> str:
    """What pasting from a web page or a chat has left where the parser gave up, if anything."""
    if text.startswith("\t", index):
        return "YAML is indented with spaces, and this is a tab"
    if text.startswith("```", index):
        return "this is a Markdown fence; remove it"
    if "\xa0" in text[max(0, index - 200) : index + 1]:
        return "there is a no-break space here or just above; replace it with a plain one"
    return ""


def expanded_size(text: str) -> int:
    """About how long the text would be with its aliases written out. This parses it, if it may have any."""
    try:
        return max(len(text), 4 * check_limits(text)) if "*" in text else len(text)
    except (ManifestError, yaml.YAMLError):
        return MAX_CHARACTERS  # its documents may yet be read one by one


def check_limits(text: str) -> int:
    """Refuse a stream that is too big, from its events alone, before anything is built. Counts its values."""
    if len(text) > MAX_CHARACTERS:
        raise ManifestError(f"it is longer than {MAX_CHARACTERS} characters; split it")
    nodes = 0
    unclosed: list[tuple[str | None, int]] = []
    deepest = [0]  # the depth reached so far within each open collection, and within the stream
    anchored: dict[str | None, tuple[int, int]] = {}  # size and height
    for event in yaml.parse(text, Loader):
        problem = ""
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, nodes))
            deepest.append(len(unclosed))
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, began), reached = unclosed.pop(), deepest.pop()
            anchored[anchor] = nodes - began, reached - len(unclosed)
            deepest[-1] = max(deepest[-1], reached)
        elif isinstance(event, yaml.ScalarEvent):
            # Long text weighs more, or one anchored string could be repeated without bound.
            anchored[event.anchor] = 1 + len(event.value) // 64, 0
            nodes += anchored[event.anchor][0]
        elif isinstance(event, yaml.AliasEvent):
            size, height = anchored.get(event.anchor, (1, 0))
            nodes += size
            deepest[-1] = max(deepest[-1], len(unclosed) + height)
            if any(anchor == event.anchor for anchor, _ in unclosed):
                problem = "an alias refers to a value that contains it"
        if deepest[-1] > MAX_DEPTH:
            problem = f"values are nested more than {MAX_DEPTH} deep"
        if nodes > MAX_NODES:
            problem = f"with its aliases written out it has more than {MAX_NODES} values"
        if problem:
            raise ManifestError(problem, event.start_mark.line + 1 if event.start_mark else None)
    return nodes


def dump(document: Any, *, sort_keys: bool = False) -> str:
    return yaml.dump(document, Dumper=_Dumper, sort_keys=sort_keys, allow_unicode=True, width=1 << 30)


def dump_all(documents: Iterable[Any]) -> str:
    return "---\n".join(map(dump, documents))
