"""Keeping Secret values out of what a run says. Released scripts log the passwords that they read."""

import base64
import sys
from collections.abc import Callable
from contextlib import suppress

from controller.installer.klang import limits
from kube.objects import Obj

# Masking shorter values would blank out ordinary words, and so give the values away.
SHORTEST = 8
MASK = "***"
_ENTRY_BYTES = 64
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def is_secret(obj: Obj) -> bool:
    return (obj.get("apiVersion"), obj.get("kind")) == ("v1", "Secret")


def without_values(secret: Obj) -> Obj:
    metadata = dict(secret["metadata"])
    if annotations := metadata.get("annotations"):
        metadata["annotations"] = {key: value for key, value in annotations.items() if key != LAST_APPLIED}
    return secret | {"metadata": metadata, "data": dict.fromkeys(secret.get("data") or (), "+" * 8)}


class Masker:
    """Knows the values of the Secrets that a run has read or written, and what its built-ins have made of them."""

    def __init__(self, keep: Callable[[int], None] = lambda _: None) -> None:
        """`keep` is told the bytes that each new value takes."""
        self._values: set[str] = set()
        self._size, self._keep = 0, keep

    def learn(self, obj: Obj) -> None:
        if not is_secret(obj):
            return
        for field in ("data", "stringData"):
            if not isinstance(obj.get(field), dict):
                continue
            for value in obj[field].values():
                self.add(str(value))
                with suppress(ValueError):
                    self.add(base64.b64decode(str(value), validate=True).decode())

    def masked(self, text: str, limit: int) -> str:
        """At most `limit` characters of the text. A value that the cut would halve is masked too."""
        hidden = []
        for value in self._values:
            start = text.find(value, 0, limit + len(value) - 1)
            while start >= 0:
                hidden.append((start, start + len(value)))
                start = text.find(value, start + len(value), limit + len(value) - 1)
        parts, position = [], 0
        for start, end in sorted(hidden):
            if start >= position:
                parts += [text[position:start], MASK]
            position = max(position, end)
        return "".join(parts) + text[position:limit] + ("..." if len(text) > max(limit, position) else "")

    def occurs_in(self, text: str) -> bool:
        return any(value in text for value in self._values)

    def add(self, value: str) -> None:
        if len(value := value.strip()) >= SHORTEST and value not in self._values:
            self._keep(sys.getsizeof(value) + _ENTRY_BYTES)
            self._values.add(value)
            self._size += len(value)
            if self._size > 2 * limits.VALUE_SIZE:
                raise limits.Abort(
                    f"the run has handled more Secrets than the limit of {limits.spelt(2 * limits.VALUE_SIZE)}"
                )
