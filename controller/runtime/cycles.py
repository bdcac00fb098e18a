"""Finding resources that depend on themselves."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def cycle_through(start: T, dependencies_of: Callable[[T], Iterable[T]]) -> list[T]:
    """The shortest chain of dependencies from `start` back to itself, or an empty list."""
    came_from: dict[T, T] = {}
    pending = deque([start])
    while pending and start not in came_from:
        current = pending.popleft()
        for dependency in dependencies_of(current):
            if dependency not in came_from:
                came_from[dependency] = current
                pending.append(dependency)
    if start not in came_from:
        return []
    chain = [start, came_from[start]]
    while chain[-1] != start:
        chain.append(came_from[chain[-1]])
    return chain[::-1]
