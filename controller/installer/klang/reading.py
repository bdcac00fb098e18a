"""Reading a path, in the syntax of gjson."""

import operator
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

from controller.installer.klang import allowance, limits
from controller.installer.klang.limits import Abort
from controller.installer.klang.values import ORDERINGS, is_number

MISSING: Any = object()

# Queries and wildcards multiply: a short path can visit each value many times.
_VISITS = 4 * limits.DATA_VALUES
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    **ORDERINGS,
    "==": operator.eq,
    "=": operator.eq,
    "!=": operator.ne,
}
_OPERATOR = re.compile(r"==|!=|<=|>=|!%|[=<>%]")
_QUERY = re.compile(r"#[(\[](.*)[)\]](#?)", re.DOTALL)
_LABELLED = re.compile(r'"((?:[^"\\]|\\.)*)"\s*:(.*)|(\w+):(.*)', re.DOTALL)


def read(data: Any, path: str) -> Any:
    """What the path leads to, or MISSING."""
    if len(path) > limits.PATH_LENGTH:
        raise Abort(f"a path is longer than the limit of {limits.PATH_LENGTH} characters")
    return _Search().path(data, path, 0)


def asks_for_pretty(path: str) -> bool:
    return _split(path, ".|")[-1].partition(":")[0] == "@pretty"


def unescaped(text: str) -> str:
    return re.sub(r"\\(.)", r"\1", text, flags=re.DOTALL)


class _Search:
    def __init__(self) -> None:
        self._visits = 0

    def path(self, data: Any, path: str, depth: int) -> Any:
        for stage in _split(path, "|"):
            data = self._follow(data, _split(stage, "."), depth + 1)
        return data

    def _follow(self, data: Any, pieces: Sequence[str], depth: int) -> Any:
        if not pieces or data is MISSING:
            return data
        if depth > limits.DATA_DEPTH:
            raise Abort(f"a path is nested deeper than the limit of {limits.DATA_DEPTH}")
        piece, rest = pieces[0], pieces[1:]
        self._visit(1 + len(piece) // 16)

        def onward(values: Iterable[Any]) -> Iterator[Any]:
            return (found for value in values if (found := self._follow(value, rest, depth + 1)) is not MISSING)

        if isinstance(data, list) and piece == "#":
            return list(onward(data)) if rest else len(data)
        if isinstance(data, list) and (query := _QUERY.fullmatch(piece)):
            matches = (element for element in data if self._holds(element, query[1], depth))
            if query[2]:
                return list(onward(matches))
            return self._follow(next(matches, MISSING), rest, depth + 1)
        return next(onward(self._candidates(data, piece, depth)), MISSING)

    def _candidates(self, data: Any, piece: str, depth: int) -> Iterator[Any]:
        name, _, argument = piece.partition(":")
        if name in _MODIFIERS:
            self._visit(len(data) if isinstance(data, list | dict) else 1)
            yield _MODIFIERS[name](self, data, argument)
        elif piece[:1] + piece[-1:] in ("[]", "{}"):
            yield self._built(data, piece, depth)
        elif isinstance(data, list):
            if re.fullmatch(r"[0-9]{1,18}", piece) and int(piece) < len(data):
                yield data[int(piece)]
        elif isinstance(data, dict):
            if "*" in piece or "?" in piece:
                yield from (value for key, value in data.items() if self._globs(piece, key))
            else:
                yield data.get(unescaped(piece), MISSING)

    def _built(self, data: Any, piece: str, depth: int) -> Any:
        members = []
        for member in filter(None, map(str.strip, _split(piece[1:-1], ",", within=True))):
            if labelled := _LABELLED.fullmatch(member):
                label, member = labelled[1] or labelled[3] or "", (labelled[2] or labelled[4] or "").strip()
            else:
                label = _split(member, ".|")[-1]
                label = "_" if re.search(r"[\[\]{}()#]", label) else label
            if (found := self.path(data, member, depth)) is not MISSING:
                members.append((unescaped(label), found))
        return dict(members) if piece[0] == "{" else [found for _, found in members]

    def _holds(self, element: Any, query: str, depth: int) -> bool:
        self._visit(1 + len(query) // 16)
        path, symbol, wanted = _condition(query)
        found = self.path(element, path, depth) if path else element
        if found is MISSING or not symbol:
            return found is not MISSING
        if symbol in ("%", "!%"):
            return isinstance(found, str) and self._globs(wanted, found) == (symbol == "%")
        if isinstance(found, bool):
            return _COMPARISONS[symbol](str(found).lower(), wanted)
        if is_number(found):
            return _COMPARISONS[symbol](found, _as_number(wanted))
        return isinstance(found, str) and _COMPARISONS[symbol](found, unescaped(wanted))

    def _globs(self, pattern: str, text: str) -> bool:
        self._visit(1 + len(pattern) * len(text) // 256)
        return bool(_glob(pattern).fullmatch(text))

    def _visit(self, cost: int) -> None:
        allowance.spend(cost)
        self._visits += cost
        if self._visits > _VISITS:
            raise Abort(f"a path takes more than the limit of {_VISITS} steps to follow")

    def flattened(self, data: Any, argument: str) -> Any:
        if not isinstance(data, list):
            return data
        flat = []
        for element in data:
            inner = self.flattened(element, argument) if re.search(r'"deep"\s*:\s*true', argument) else element
            self._visit(len(inner) if isinstance(inner, list) else 1)
            flat += inner if isinstance(inner, list) else [inner]
        return flat

    def joined(self, data: Any, _argument: str) -> Any:
        if not isinstance(data, list):
            return data
        objects = [element for element in data if isinstance(element, dict)]
        self._visit(sum(map(len, objects)))
        return {key: value for each in objects for key, value in each.items()}

    def mirrored(self, data: Any, _argument: str) -> Any:
        if isinstance(data, dict):
            return dict(reversed(data.items()))
        return data[::-1] if isinstance(data, list) else data


_MODIFIERS: dict[str, Callable[[_Search, Any, str], Any]] = {
    "@flatten": _Search.flattened,
    "@join": _Search.joined,
    "@reverse": _Search.mirrored,
    # These concern the text, and what is being read has been parsed already.
    **dict.fromkeys(("@this", "@valid", "@ugly", "@pretty"), lambda _search, data, _argument: data),
}


def _top_level(text: str, *, within: bool) -> Iterator[int]:
    """The positions that are not escaped, bracketed or quoted. In a plain key, brackets and quotes are ordinary."""
    depth, quoted, escaped = 0, False, False
    for position, character in enumerate(text):
        if escaped or character == "\\":
            escaped = not escaped
        elif character == '"' and (depth or within):
            quoted = not quoted
        elif quoted:
            continue
        elif character in "([{" and (depth or within or position == 0 or text[position - 1] in ".|#:"):
            depth += 1
        elif depth:
            depth -= character in ")]}"
        else:
            yield position


@lru_cache(maxsize=64)
def _split(text: str, separators: str, *, within: bool = False) -> tuple[str, ...]:
    cuts = [position for position in _top_level(text, within=within) if text[position] in separators]
    return tuple(text[start + 1 : end] for start, end in zip([-1, *cuts], [*cuts, len(text)], strict=True))


@lru_cache(maxsize=64)
def _condition(query: str) -> tuple[str, str, str]:
    for position in _top_level(query, within=True):
        if symbol := _OPERATOR.match(query, position):
            wanted = query[symbol.end() :].strip()
            quoted = len(wanted) > 1 and wanted[0] == wanted[-1] == '"'
            return query[:position].strip(), symbol[0], wanted[1:-1] if quoted else wanted
    return query.strip(), "", ""


@lru_cache(maxsize=64)
def _glob(pattern: str) -> re.Pattern[str]:
    runs = [""]
    for part in re.findall(r"\\.|.", pattern, re.DOTALL):
        if part == "*":
            runs.append("")
        else:
            runs[-1] += "." if part == "?" else re.escape(part[-1])
    # Atomic groups: the first place that a middle run fits is as good as any, so never go back.
    middle = "".join(f"(?>.*?{run})" for run in runs[1:-1])
    return re.compile(runs[0] + middle + (f".*{runs[-1]}" if len(runs) > 1 else ""), re.DOTALL)


def _as_number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return 0
