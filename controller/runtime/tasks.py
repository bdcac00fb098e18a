"""Work that may take minutes: downloads, scripts and helm. It runs beside the workers, so it holds none of them.

A pass starts a task and returns. The task wakes its resource when it has news, and a later pass takes the result.
"""

import contextvars
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import structlog

from controller.runtime.allocator import return_garbage, return_large_blocks
from controller.runtime.context import Context
from controller.runtime.failures import Cancelled, Failure, crash_message
from controller.runtime.memory import MIB, Claim, MemoryBudget
from controller.runtime.term import Term, TermEnded
from kube.errors import KubeError

T = TypeVar("T")

# A task computes for its first seconds and then mostly waits, so only new ones compete for the CPU.
STARTUP_SECONDS = 5
# The least that tasks get at shutdown: enough to stop a helm in good order.
STOP_SECONDS = 7
WORTH_COLLECTING = 32 * MIB

log = structlog.get_logger()


@dataclass(frozen=True)
class Limit:
    """How many tasks of one sort run at once. Each sort has its own, so that none holds up another."""

    name: str
    running: int
    starting: int = 4
    """How many of them may be in their first seconds."""


class Task(Generic[T]):
    def __init__(self, stopping: threading.Event, budget: MemoryBudget, wake: Callable[[], None]) -> None:
        self.done = False
        self.queued = False
        """Whether its limit is holding it back."""
        self.memory = Claim(budget, self.cancelled, wake)
        self.result: T | None = None
        self.failure: Failure | None = None
        self._stopping, self._cancelled = stopping, False

    @property
    def is_held_back(self) -> bool:
        """Whether it has yet to begin, for lack of a slot or of memory."""
        return self.queued or (self.memory.waiting and not self.memory.peak)

    def cancel(self) -> None:
        self._cancelled = True

    def cancelled(self) -> bool:
        return self._cancelled or self._stopping.is_set()


class _Slot(NamedTuple):
    limit: Limit
    since: float
    lengthy: bool


class Pool:
    def __init__(self, term: Term, memory: MemoryBudget) -> None:
        self._term, self.memory = term, memory
        self._changed = threading.Condition()
        self._slots: dict[object, _Slot] = {}

    def start(
        self, limit: Limit, work: Callable[[Context], T], wake: Callable[[], None], *, lengthy: bool = False
    ) -> Task[T]:
        """Run `work`. Tasks that are known to be `lengthy` leave a quarter of the limit to the others."""
        return_large_blocks()
        task: Task[T] = Task(self._term.stopping, self.memory, wake)

        def run() -> None:
            try:
                self._wait_for_slot(task, limit, lengthy, wake)
                task.result = work(Context(task.cancelled, task.memory))
            except (Cancelled, TermEnded):
                task.cancel()
            except Failure as failure:
                task.failure = failure
            except KubeError as error:
                task.failure = Failure("ApiError", str(error))
            except Exception as error:
                log.exception("task crashed")
                task.failure = Failure("InternalError", crash_message(error))
            if task.memory.peak_kept > WORTH_COLLECTING:
                return_garbage()
            task.memory.hold(0)
            with self._changed:
                task.done = True
                self._slots.pop(task, None)
                self._changed.notify_all()
            wake()

        threading.Thread(target=contextvars.copy_context().run, args=(run,), name=limit.name, daemon=True).start()
        return task

    def drain(self, seconds: float) -> bool:
        """Wait for the tasks of a term that is stopping. Returns whether all have ended."""
        with self._changed:
            return self._changed.wait_for(lambda: not self._slots, max(seconds, STOP_SECONDS))

    def _wait_for_slot(self, task: Task[T], limit: Limit, lengthy: bool, wake: Callable[[], None]) -> None:
        with self._changed:
            while not task.cancelled():
                now = time.monotonic()
                taken = [slot for slot in self._slots.values() if slot.limit == limit]
                too_many_lengthy = lengthy and sum(slot.lengthy for slot in taken) >= limit.running * 3 // 4
                full = len(taken) >= limit.running or too_many_lengthy
                if full != task.queued:
                    task.queued = full
                    wake()
                starting = sum(now - slot.since < STARTUP_SECONDS for slot in taken)
                if not full and starting < limit.starting:
                    self._slots[task] = _Slot(limit, now, lengthy)
                    return
                self._changed.wait(0.5)
        raise Cancelled
