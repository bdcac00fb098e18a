"""Guessing which name was meant."""

import difflib
from collections.abc import Iterable


def closest(word: str, names: Iterable[str], cutoff: float = 0.7) -> str:
    """The name that was probably meant, or an empty string. Case, '_' and '-' do not count."""
    by_letters = {_letters(name): name for name in names}
    matches = difflib.get_close_matches(_letters(word[:100]), by_letters, 1, cutoff)
    return by_letters[matches[0]] if matches else ""


def _letters(name: str) -> str:
    return name.lower().replace("_", "").replace("-", "")
