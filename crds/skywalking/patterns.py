"""Users' regular expressions. RE2 reads them as SWCK's Go does, and matches in time that grows only with the text."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

import re2

MAX_PATTERN = 1024
_OPTIONS = re2.Options()
_OPTIONS.max_mem = 256 * 1024
_OPTIONS.log_errors = False
_OPTIONS.never_capture = True


@lru_cache(maxsize=64)
def matcher(pattern: str) -> Callable[[str], object] | None:
    """Tells whether the pattern is found anywhere in a text. None for a pattern that is invalid or too large."""
    if len(pattern) > MAX_PATTERN or not pattern.isprintable():
        return None
    try:
        search: Callable[[str], object] = re2.compile(pattern, _OPTIONS).search
    except re2.error:
        return None
    return search


def pattern_problem(pattern: str) -> str:
    cure = f"must be a regular expression in RE2's syntax, on one line of at most {MAX_PATTERN} characters"
    return "" if matcher(pattern) else cure


def plugin_pattern(patterns: Iterable[str]) -> str:
    """One for all. SWCK gives these to grep, which takes `*webflux*` by passing over its first star."""
    return re.sub(r"(^|(?<!\\)\|)\*+", r"\1", "|".join(filter(None, map(str.strip, patterns))))


def plugin_problem(*patterns: str) -> str:
    return pattern_problem(plugin_pattern(patterns))
