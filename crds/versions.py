"""Ranges of chart versions, as Helm reads them.

The library knows npm's ranges. Helm's add commas and `!=`, and there a pre-release anywhere in an
alternative lets in all pre-releases.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

import nodesemver

MAX_VERSION = 128

_EXCLUSION = re.compile(r"!=\s*([^\s,]+)")


class _Alternative(NamedTuple):
    included: str
    excluded: list[str]
    prereleases: bool

    def admits(self, version: str) -> bool:
        def within(bounds: str) -> bool:
            return bool(nodesemver.satisfies(version, bounds, include_prerelease=self.prereleases))

        return within(self.included) and not any(map(within, self.excluded))


def range_problem(text: str) -> str:
    parts = (part for each in _alternatives(text) for part in (each.included, *each.excluded))
    # To npm, an empty alternative means any version.
    if text and (not all(part.strip() for part in text.split("||")) or not all(map(_is_range, parts))):
        return "must be a version such as 1.2.3, or a range such as 1.2.x, ^1.2.0 or '>=1.2.0, <2.0.0'"
    return ""


def is_exact(text: str) -> bool:
    return bool(re.fullmatch(r"\d+\.\d+\.\d+([-+][-+.\w]+)?", text, re.ASCII))


def choose(wanted: str, offered: Iterable[str]) -> str | None:
    """The version that is spelt as `wanted`, else the highest in that range."""
    versions = {text: version for text in offered if (version := _completed(text))}
    if wanted in versions:
        return wanted
    alternatives = _alternatives(wanted)
    admitted = {
        version: text for text, version in versions.items() if any(each.admits(version) for each in alternatives)
    }
    return admitted.get(nodesemver.max_satisfying(admitted, "*", include_prerelease=True))


def _alternatives(text: str) -> list[_Alternative]:
    return [
        _Alternative(
            included=" ".join(_EXCLUSION.sub("", part).replace(",", " ").split()) or "*",
            excluded=_EXCLUSION.findall(part),
            prereleases=bool(re.search(r"(?<![+\w.-])v?[\d.]+-\w", part)),
        )
        for part in text.split("||")
    ]


def _is_range(text: str) -> bool:
    try:
        return nodesemver.valid_range(text, False) is not None
    except ValueError:
        return False


def _completed(text: str) -> str | None:
    """Helm takes 1.2 for 1.2.0. None for what is no version at all, such as the tag `latest`."""
    if len(text) > MAX_VERSION or not (found := re.fullmatch(r"v?(\d+)(\.\d+)?(\.\d+)?([-+].*)?", text, re.ASCII)):
        return None
    version = f"{found[1]}{found[2] or '.0'}{found[3] or '.0'}{found[4] or ''}"
    return version if nodesemver.parse(version, False) else None
