"""Keeping messages within the size that an object, or a reader, can take."""

from collections.abc import Iterable, Sized
from itertools import islice


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def listed(names: Iterable[object], most: int) -> str:
    """As in: a, b and 3 more."""
    if not isinstance(names, Sized):
        names = list(names)
    others = len(names) - most
    return ", ".join(map(str, islice(names, most))) + (f" and {others} more" if others > 0 else "")
