"""Short fingerprints, which fit a label's value."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from kube.objects import Obj

# They stay in memory. Real charts have up to a few hundred top-level values.
MAX_DIGESTS = 2000


def digest(value: Any) -> str:
    """Equal for JSON values that Helm cannot tell apart: it reads every number as a float."""
    return hashlib.sha256(json.dumps(_as_helm_reads(value), sort_keys=True).encode()).hexdigest()[:40]


def default_digests(values: Obj) -> dict[str, bytes]:
    """One for each top-level value of a chart, or one for all if there are very many. Nulls do not count."""
    digests: dict[str, Any] = {}
    for key in sorted(key for key, value in values.items() if value is not None):
        checksum = digests.setdefault(key if len(values) <= MAX_DIGESTS else "", hashlib.sha256())
        for token in _tokens({key: values[key]}):
            checksum.update(token.encode())
    return {key: checksum.digest()[:6] for key, checksum in digests.items()}


def _tokens(value: Any) -> Iterator[str]:
    """A value in pieces, since a chart's defaults can be too large to copy."""
    if isinstance(value, dict):
        yield "{"
        for key in sorted(value):
            if value[key] is not None:
                yield ascii(key)
                yield from _tokens(value[key])
        yield "}"
    elif isinstance(value, list):
        yield "["
        for each in value:
            yield from _tokens(each)
        yield "]"
    else:
        yield f"{_as_helm_reads(value)!a},"


def _as_helm_reads(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _as_helm_reads(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_as_helm_reads(each) for each in value]
    return float(value) if type(value) is int else value
