"""Reading and parsing that a pass needs, but that is too heavy for a worker."""

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from controller.runtime.context import Context
from controller.runtime.memory import WAITING
from controller.runtime.tasks import Limit, Pool, Task

T = TypeVar("T")

# Each may hold a Secret while it waits for memory.
READING = Limit("release-reading", 32)


class Pending(Exception):
    """Ends a pass, which the task will bring back. The text says what is being done."""


class Background:
    """The latest result of each activity of one resource."""

    def __init__(self, pool: Pool, wake: Callable[[], None]) -> None:
        self._pool, self._wake = pool, wake
        self._tasks: dict[str, tuple[Hashable, Task[Any]]] = {}

    def result(self, activity: str, inputs: Hashable, work: Callable[[Context], T]) -> T:
        """What `work` gives. It runs again for other `inputs`, and after it has failed."""
        known, task = self._tasks.get(activity, (None, None))
        if task is None or known != inputs or task.cancelled():
            self.forget(activity)
            self._tasks[activity] = inputs, (task := self._pool.start(READING, work, self._wake))
        if not task.done or task.cancelled():
            raise Pending(f"{activity}: {WAITING}" if task.memory.waiting else activity)
        if task.failure:
            self.forget(activity)
            raise task.failure
        result: T = task.result  # type: ignore[assignment]
        return result

    def forget(self, activity: str) -> None:
        if entry := self._tasks.pop(activity, None):
            entry[1].cancel()

    def close(self) -> None:
        for activity in list(self._tasks):
            self.forget(activity)
