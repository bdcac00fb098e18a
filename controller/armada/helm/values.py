"""Helm values: gathering them, writing them for helm, and keeping them out of messages."""

import base64
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from controller.runtime.failures import Failure
from crds.armada import ChartData, ValuesReference
from kube import manifests
from kube.objects import Obj, dig

# Anything shorter is no secret, and would match all over a message.
MIN_REDACTED = 4

# The API server's words for a missing permission, which must survive even if a value spells one of them.
_PERMISSION = re.compile(
    r'(User "system:serviceaccount:[-.:\w]+" cannot \w+ resource "[-./\w]+" in API group "[-.\w]*")'
)


def gather(data: ChartData, find: Callable[[ValuesReference], Obj | None]) -> Obj:
    values: Obj = {}
    for index, reference in enumerate(data.values_from):
        place = f"data.values_from[{index}]: {reference.kind} {reference.name}"
        holder = find(reference)
        try:
            if (text := _text(holder, reference)) is None:
                if reference.optional:
                    continue
                cause = "does not exist" if holder is None else f"has no key {reference.key}"
                raise Failure("InitFailed", f"{place} {cause}; create it, or set optional: true")
            documents = [each for each in manifests.load_all(text) if each is not None]
        except manifests.ManifestError as error:
            # Even the parser's complaint may quote an anchor or a tag, which is what some passwords look like.
            at = f" at line {error.line}" if error.line else ""
            raise Failure("InitFailed", f"{place}: {reference.key} is not usable YAML{at}") from None
        for document in documents:
            if not isinstance(document, dict) or not _is_json(document):
                raise Failure("InitFailed", f"{place}: {reference.key} must hold a map of plain values")
            values = merge(values, document)
    return merge(values, data.values or {})


def merge(base: Obj, over: Obj) -> Obj:
    """As Helm merges several files: maps key by key, all else replaced. A null stays, for Helm to act on."""
    merged = dict(base)
    for key, value in over.items():
        both = isinstance(value, dict) and isinstance(merged.get(key), dict)
        merged[key] = merge(merged[key], value) if both else value
    return merged


def for_helm(values: Obj) -> bytes:
    """Helm reads even JSON as YAML. Only quoting and tagging everything brings each value through intact."""
    return yaml.dump(values, Dumper=_Dumper, default_style='"', width=1 << 30, encoding="ascii")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def redact(message: str, values: Obj) -> str:
    """Helm and the API server quote what they refuse, as it was given, escaped, or in base64."""
    forms: set[str] = set()
    for text in _scalars(values):
        if len(text) >= MIN_REDACTED:
            encoded = base64.b64encode(text.encode(errors="replace")).decode()
            forms.update((text, json.dumps(text, ensure_ascii=False)[1:-1], encoded), map(str.strip, text.splitlines()))
    found = sorted((form for form in forms if len(form) >= MIN_REDACTED and form in message), key=len, reverse=True)
    if not found:
        return message
    # A short value counts only as a whole word; a long one cannot be there by chance.
    pattern = "|".join(re.escape(form) if len(form) >= 8 else rf"(?<!\w){re.escape(form)}(?!\w)" for form in found)
    parts = _PERMISSION.split(message)
    return "".join(part if index % 2 else re.sub(pattern, "[value]", part) for index, part in enumerate(parts))


def _scalars(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _scalars(each)
    elif not isinstance(value, bool | None):
        yield str(value)


def _text(holder: Obj | None, reference: ValuesReference) -> str | None:
    encoded = dig(holder, "data" if reference.kind == "Secret" else "binaryData", reference.key)
    if encoded is not None:
        return manifests.decode(base64.b64decode(encoded))
    text: str | None = dig(holder, "data", reference.key)
    return text


def _is_json(document: Obj) -> bool:
    try:
        json.dumps(document, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True
