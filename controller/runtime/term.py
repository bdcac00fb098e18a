"""One term of leadership. Work belongs to the term that started it, and cannot write after its end."""

import math
import threading
import time
from collections.abc import Callable


class TermEnded(Exception):
    """Raised in place of a write, to unwind work that may no longer act."""


class Term:
    def __init__(self, valid_until: float = math.inf, clock: Callable[[], float] = time.monotonic) -> None:
        self.stopping = threading.Event()
        """Set when work should wind down: at shutdown, or because the Lease is lost. Long waits watch this."""
        self._valid_until, self._clock = valid_until, clock

    @property
    def remaining(self) -> float:
        return self._valid_until - self._clock()

    def check(self) -> None:
        """Goes by the clock, so it holds even for a process that was frozen and has noticed nothing yet."""
        if self.remaining <= 0:
            raise TermEnded

    def extend(self, valid_until: float) -> None:
        if self.remaining > 0:
            self._valid_until = valid_until

    def end(self) -> None:
        self._valid_until = -math.inf
        self.stopping.set()
