"""Scripts take turns at computing.

Python runs one thread at a time. Each busy one lengthens every wait of the others, and beside eight
of them a renewal of the Lease takes seconds. Turns cost the scripts nothing, and leave one busy thread.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

TURN_SECONDS = 0.05


class CpuLock:
    """One for all the scripts of a process."""

    def __init__(self) -> None:
        self._next, self._current = threading.Lock(), threading.Lock()

    def acquire(self) -> None:
        with self._next:  # or whoever has just released it would have it again at once
            self._current.acquire()

    def release(self) -> None:
        self._current.release()


class CpuTurns:
    """One run's use of the lock. The run must `leave` before it waits for anything."""

    def __init__(self, lock: CpuLock) -> None:
        self._lock = lock
        self._until: float | None = None

    def take(self) -> None:
        """Wait for a turn, or go on with the current one while it lasts."""
        if self._until is None or time.monotonic() > self._until:
            self.leave()
            self._lock.acquire()
            self._until = time.monotonic() + TURN_SECONDS

    def leave(self) -> None:
        if self._until is not None:
            self._until = None
            self._lock.release()

    @contextmanager
    def turn(self) -> Iterator[None]:
        self.take()
        try:
            yield
        finally:
            self.leave()

    @contextmanager
    def waiting(self) -> Iterator[None]:
        had_turn = self._until is not None
        self.leave()
        yield
        if had_turn:
            self.take()
