"""Keeping messages within the size that an object, or a reader, can take."""

from collections.abc import Iterable


def shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def listed(names: Iterable[object], most: int) -> str:
    """As in: a, b and 3 more."""
    texts = list(map(str, names))
    return ", ".join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")
