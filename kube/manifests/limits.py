"""Refusing a stream that is too big, before anything is built from it."""

import yaml

from kube.manifests.errors import ManifestError
from kube.manifests.events import events

MAX_CHARACTERS = 16 * 1024 * 1024
MAX_DEPTH = 200
# With aliases written out. Far above any real stream, and far below an alias bomb.
MAX_NODES = 2_000_000


def expanded_size(text: str) -> int:
    """About how long the text would be with its aliases written out. This parses it, if it may have any."""
    try:
        return max(len(text), 4 * check_limits(text)) if "*" in text else len(text)
    except ManifestError:
        return MAX_CHARACTERS  # its documents may yet be read one by one


def check_limits(text: str) -> int:
    """Returns the number of its values."""
    if len(text) > MAX_CHARACTERS:
        raise ManifestError(f"it is longer than {MAX_CHARACTERS} characters; split it")
    nodes = 0
    unclosed: list[tuple[str | None, int]] = []
    deepest = [0]  # the depth reached so far within each open collection, and within the stream
    anchored: dict[str | None, tuple[int, int]] = {}  # size and height
    for event in events(text):
        problem = ""
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, nodes))
            deepest.append(len(unclosed))
            nodes += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, began), reached = unclosed.pop(), deepest.pop()
            anchored[anchor] = nodes - began, reached - len(unclosed)
            deepest[-1] = max(deepest[-1], reached)
        elif isinstance(event, yaml.ScalarEvent):
            # Long text weighs more, or one anchored string could be repeated without bound.
            anchored[event.anchor] = 1 + len(event.value) // 64, 0
            nodes += anchored[event.anchor][0]
        elif isinstance(event, yaml.AliasEvent):
            size, height = anchored.get(event.anchor, (1, 0))
            nodes += size
            deepest[-1] = max(deepest[-1], len(unclosed) + height)
            if any(anchor == event.anchor for anchor, _ in unclosed):
                problem = "an alias refers to a value that contains it"
        if deepest[-1] > MAX_DEPTH:
            problem = f"values are nested more than {MAX_DEPTH} deep"
        if nodes > MAX_NODES:
            problem = f"with its aliases written out it has more than {MAX_NODES} values"
        if problem:
            raise ManifestError(problem, event.start_mark.line + 1 if event.start_mark else None)
    return nodes
