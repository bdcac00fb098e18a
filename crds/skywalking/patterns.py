"""Users' regular expressions. RE2 reads them as SWCK's Go does, and matches in time that grows only with the text."""

import re
from collections.abc import Callable, Iterable
from functools import lru_cache

MAX_PATTERN = 1024
_MAX_PROGRAM_BYTES = 256 * 1024


@lru_cache(maxsize=64)
def matcher(pattern: str) -> Callable[[str], object] | None:
    """Tells whether the pattern is found anywhere in a text. None for a pattern that is invalid or too large."""
    if len(pattern) > MAX_PATTERN or not pattern.isprintable():
        return None
    import re2  # it takes 2.5 MiB, and most installations have no use for it

    options = re2.Options()
    options.max_mem, options.log_errors, options.never_capture = _MAX_PROGRAM_BYTES, False, True
    try:
        search: Callable[[str], object] = re2.compile(pattern, options).search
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
