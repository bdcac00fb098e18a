"""The select, edit and delete calls: text in, text out."""

import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from controller.installer.klang import data, limits, reading, writing
from controller.installer.klang.syntax import Format
from controller.installer.klang.values import NIL, UNSET, CallFailed, Value, is_number
from kube.objects import dig
from kube.text import listed, shorten

KEPT: Any = object()
DROPPED: Any = object()

Change = Callable[[Any], Any]
"""Given a document, which it may modify: the new one, KEPT or DROPPED."""


def selected(source: str | None, kind: Format, path: str, index: float | None) -> Value:
    return _json_select(source, path) if kind == "json" else _yaml_select(source, path, index)


def edited(
    source: str,
    kind: Format,
    index: float | None,
    picks: str | None,
    path: str | None,
    value: str | float | bool | None,
    as_object: bool,
) -> str:
    """Without a value it deletes the path, and without a path the objects. `picks` is the filter of a kube call."""
    change: Change = _dropping
    if value is not None:
        change = _setting(path or "", value, as_object=as_object)
    elif path is not None:
        change = _deleting(path)
    if picks is None:
        return _rewritten(source, kind, index, change)
    seen: list[str] = []
    result = _rewritten(source, kind, index, _of_objects(picks, change, seen))
    if not (picks in seen if picks else seen):
        raise CallFailed(no_match(picks, seen))
    return result


def identities(document: Any) -> list[str]:
    """The filters that pick something in a document."""
    seen: list[str] = []
    _of_objects("", lambda _: KEPT, seen)(document)
    return seen


def no_match(picks: str, present: list[str]) -> str:
    """Names the objects that may have been meant first."""
    wanted = set(picks.split("/"))
    nearest = sorted(present, key=lambda identity: -len(wanted & set(identity.split("/"))))
    there = listed((shorten(identity, 100) for identity in nearest), 2) or "no object"
    return f"the filter {shorten(picks, 200)!r} matches nothing; the text has {there}"


def _json_select(source: str | None, path: str) -> Value:
    if not isinstance(source, str) or not path:
        return UNSET
    try:
        if path.startswith(".."):
            lines = re.sub(r"\n\s*", ",", source.strip())
            source, path = f"[{lines}]", path[2:] or "@this"
        found = reading.read(data.from_json(source), path)
    except CallFailed:
        return NIL
    return _value(found, lambda found: data.to_json(found, pretty=reading.asks_for_pretty(path)))


def _yaml_select(source: str | None, path: str, index: float | None) -> Value:
    if not isinstance(source, str) or not path:
        return NIL
    pieces = data.split(source)
    if index is None and len(pieces) > 1:
        raise CallFailed(f"there are {len(pieces)} documents; say which, counting from 0")
    if (index or 0) not in range(len(pieces)):
        return NIL
    document = data.from_yaml(pieces[int(index or 0)])
    if path.startswith(".."):
        document, path = [document], path[2:] or "@this"
    return _value(reading.read(document, path), data.to_yaml)


def _value(found: Any, to_text: Callable[[Any], str]) -> Value:
    if found is None or found is reading.MISSING:
        return NIL
    if isinstance(found, str | bool):
        return found
    return float(found) if is_number(found) else to_text(found)


def _setting(path: str, value: str | float | bool, *, as_object: bool) -> Change:
    steps = writing.steps(path)
    stored: Any = value
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        stored = int(value)  # a selected number is a float, and `replicas: 2.0` is refused
    if as_object and isinstance(value, str):
        with suppress(CallFailed):
            match list(data.documents(value)):
                case [dict() as mapping]:
                    stored = mapping
    meter = data.Meter()  # one for all objects, each of which may get a large value or a long run of nulls
    return lambda document: meter.copy(writing.put(document, steps, stored))


def _deleting(path: str) -> Change:
    steps = writing.steps(path)
    return lambda document: document if writing.delete(document, steps) else KEPT


def _dropping(_document: Any) -> Any:
    return DROPPED


def _of_objects(wanted: str, change: Change, seen: list[str]) -> Change:
    """Confine a change to the Kubernetes objects that a filter picks, and note the identities of all."""

    def one(obj: Any) -> Any:
        if not dig(obj, "kind"):
            return KEPT
        seen.append(identity := _identity(obj))
        return change(obj) if wanted in ("", identity) else KEPT

    def document(content: Any) -> Any:
        if not dig(content, "kind") or not isinstance(items := content.get("items"), list):
            return one(content)
        results = [(item, one(item)) for item in items]
        if all(result is KEPT for _, result in results):
            return KEPT
        left = [item if result is KEPT else result for item, result in results if result is not DROPPED]
        return content | {"items": left} if left else DROPPED

    return document


def _rewritten(source: str, kind: Format, index: float | None, change: Change) -> str:
    """The text after a change to one document or to all. Documents that it keeps stay as they are written."""
    if kind == "json":
        result = change(data.from_json(source))
        return source if result is KEPT else "" if result is DROPPED else data.to_json(result)
    pieces = data.split(source)
    if index is not None and index not in range(len(pieces)):
        raise CallFailed(f"there is no document {index:g}; there are {len(pieces)}, counting from 0")
    written: list[str] = []
    size, touched, has_content = 0, False, False
    for position, piece in enumerate(pieces):
        document = data.from_yaml(piece) if index in (None, position) else KEPT
        result = KEPT if document is KEPT or (document is None and index is None) else change(document)
        touched |= result is not KEPT
        if result is not DROPPED:
            has_content |= document is not None or result is not KEPT
            written.append(_written(piece, result, first=not written))
            limits.check_value_size(size := size + len(written[-1]))
    return source if not touched else "".join(written) if has_content else ""


def _written(piece: str, result: Any, *, first: bool) -> str:
    if result is not KEPT:
        return ("" if first else "---\n") + data.to_yaml(result)
    # A document after `...` needs no `---`, but the one before it may have lost its `...`.
    return piece if first or data.is_marked(piece) else f"---\n{piece}"


def _identity(obj: Any) -> str:
    group = str(obj.get("apiVersion") or "").rpartition("/")[0]
    return f"{group}/{obj['kind']}/{dig(obj, 'metadata', 'namespace') or ''}/{dig(obj, 'metadata', 'name') or ''}"
