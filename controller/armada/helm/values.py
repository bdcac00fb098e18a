"""Helm values: gathering them, and writing them for helm."""

import base64
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import orjson
import yaml

from controller.armada.digests import digest
from controller.runtime import parsing
from controller.runtime.context import Context
from controller.runtime.failures import Cancelled, Failure
from controller.runtime.memory import MIB
from crds.armada.spec import ChartData, ValuesReference
from kube import manifests
from kube.objects import Obj, dig

T = TypeVar("T")

# Helm stores them, compressed and in base64, in a Secret of 1 MiB.
MAX_VALUES_FROM = 8 * MIB


class _Text(NamedTuple):
    place: str
    """For messages."""
    content: str


@dataclass(frozen=True)
class Values:
    """As they were given."""

    texts: tuple[_Text, ...] = field(default=(), repr=False)
    own: bytes = field(default=b"{}", repr=False)
    """data.values as JSON."""

    @classmethod
    def of(cls, own: object, texts: tuple[_Text, ...] = ()) -> "Values":
        return cls(texts, orjson.dumps(own if isinstance(own, dict) else {}))

    @property
    def size(self) -> int:
        return len(self.own) + sum(parsing.yaml_size(text.content) for text in self.texts)

    def merged(self) -> Obj:
        values: Obj = {}
        written_out = 0
        for place, content in self.texts:
            try:
                documents = [each for each in manifests.load_all(content) if each is not None]
            except manifests.ManifestError as error:
                raise _unusable(place, error) from None
            for document in documents:
                if not isinstance(document, dict):
                    raise Failure("InitFailed", f"{place} must hold a map of plain values")
                written_out += len(json.dumps(document, ensure_ascii=False))
                if written_out > 2 * MAX_VALUES_FROM:
                    raise _too_large(f"{place}, with its aliases written out,")
                values = merge(values, document)
        return merge(values, orjson.loads(self.own))

    def digest(self) -> str:
        return digest(self.merged())

    def for_helm(self) -> bytes:
        """Helm reads even JSON as YAML. Only quoting and tagging everything brings each value through intact."""
        return yaml.dump(self.merged(), Dumper=_Dumper, default_style='"', width=1 << 30, encoding="ascii")


@dataclass(frozen=True)
class ValuesHandle:
    """Stands in for values in a task. Large ones are not held while it waits, but read again once it has memory."""

    size: int
    fingerprint: int
    read: Callable[[], Values]

    @classmethod
    def of(cls, values: Values, read_again: Callable[[], Values] | None = None) -> "ValuesHandle":
        size = values.size
        return cls(size, hash(values), read_again if read_again and size > parsing.SMALL else lambda: values)

    def apply(self, context: Context, function: Callable[..., T], *arguments: object) -> T:
        """Gives `function(values, *arguments)`."""
        with context.memory.reserving(parsing.estimate(self.size)):
            if hash(values := self.read()) != self.fingerprint:
                raise Cancelled  # the pass that this wakes has the new ones
            return parsing.parse(context, self.size, function, values, *arguments)


def gather(data: ChartData, find: Callable[[ValuesReference], Obj | None]) -> Values:
    texts: list[_Text] = []
    for index, reference in enumerate(data.values_from):
        place = f"data.values_from[{index}]: {reference.kind} {reference.name}"
        holder = find(reference)
        try:
            text = _text(holder, reference)
        except manifests.ManifestError as error:
            raise _unusable(f"{place}: {reference.key}", error) from None
        if text is not None:
            texts.append(_Text(f"{place}: {reference.key}", text))
        elif not reference.optional:
            cause = "does not exist" if holder is None else f"has no key {reference.key}"
            raise Failure("InitFailed", f"{place} {cause}; create it, or set optional: true")
        if sum(len(each.content) for each in texts) > MAX_VALUES_FROM:
            raise _too_large(place)
    return Values.of(data.values, tuple(texts))


def _too_large(place: str) -> Failure:
    message = f"{place} takes the values past {MAX_VALUES_FROM // MIB} MiB, more than Helm can store; shorten them"
    return Failure("InitFailed", message)


def _unusable(place: str, error: manifests.ManifestError) -> Failure:
    # Even the parser's complaint may quote an anchor or a tag, which is what some passwords look like.
    return Failure("InitFailed", f"{place} is not usable YAML" + (f" at line {error.line}" if error.line else ""))


def merge(base: Obj, over: Obj) -> Obj:
    """As Helm merges several files: maps key by key, all else replaced. A null stays, for Helm to act on."""
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge(merged[key], value) if both else value
    return merged


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(holder: Obj | None, reference: ValuesReference) -> str | None:
    encoded = dig(holder, "data" if reference.kind == "Secret" else "binaryData", reference.key)
    if encoded is not None:
        return manifests.decode(base64.b64decode(encoded))
    text: str | None = dig(holder, "data", reference.key)
    return text
