"""Asking the API server on behalf of reviews: off the event loop, a few questions at a time, and never for long."""

import asyncio
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, Protocol

import structlog

from kube.errors import KubeError

# Reviews that wait stay in memory, where each takes several times its size.
MAX_WAITING = 256
MAX_WAITING_BYTES = 8 * 1024 * 1024

log = structlog.get_logger()


class NoAnswer(StrEnum):
    """Why the cache has to do. The values label a metric."""

    FAILED = "failed"
    TIMED_OUT = "timed_out"
    OVER_CAP = "over_cap"


class Question(Protocol):
    """Equal questions have equal answers."""

    @property
    def namespace(self) -> str: ...

    def answer(self, deadline: float) -> Any:
        """Waits for the API server. Raises KubeError or TimeoutError."""


@dataclass
class _Lookup:
    deadline: float
    """The latest of the reviews that share it."""
    task: asyncio.Task[Any] = field(init=False)


class Lookups:
    """Reviews with the same question share a lookup that has not begun.

    One that is under way may have been answered before the review's agent was stored, so nobody joins it.
    """

    def __init__(self, at_once: int) -> None:
        self._threads = ThreadPoolExecutor(at_once, thread_name_prefix="lookup")
        self._free_threads = asyncio.Semaphore(at_once)
        self._queued: dict[Question, _Lookup] = {}
        self._under_way: dict[Question, _Lookup] = {}
        self._waiting = self._waiting_bytes = 0

    async def ask(self, questions: Sequence[Question], deadline: float, size: int) -> list[Any]:
        """An answer or a NoAnswer for each, by a monotonic deadline. `size` is that of the review."""
        if self._waiting >= MAX_WAITING or self._waiting_bytes >= MAX_WAITING_BYTES:
            return [NoAnswer.OVER_CAP] * len(questions)
        tasks = [self._join(question, deadline) for question in questions]
        self._waiting, self._waiting_bytes = self._waiting + 1, self._waiting_bytes + size
        try:
            await asyncio.wait(tasks, timeout=deadline - time.monotonic())
        finally:
            self._waiting, self._waiting_bytes = self._waiting - 1, self._waiting_bytes - size
        return [task.result() if task.done() else NoAnswer.TIMED_OUT for task in tasks]

    def _join(self, question: Question, deadline: float) -> asyncio.Task[Any]:
        if (lookup := self._queued.get(question)) is None:
            lookup = self._queued[question] = _Lookup(deadline)
            lookup.task = asyncio.create_task(self._look_up(question))
        lookup.deadline = max(lookup.deadline, deadline)
        return lookup.task

    async def _look_up(self, question: Question) -> Any:
        if earlier := self._under_way.get(question):
            await asyncio.wait([earlier.task])
        async with self._free_threads:
            lookup = self._under_way[question] = self._queued.pop(question)
            try:
                if time.monotonic() >= lookup.deadline:
                    return NoAnswer.TIMED_OUT
                return await asyncio.wrap_future(self._threads.submit(question.answer, lookup.deadline))
            except TimeoutError:
                return NoAnswer.TIMED_OUT
            except KubeError as error:
                log.warning("could not confirm the cached agents", namespace=question.namespace, error=str(error))
                return NoAnswer.FAILED
            except Exception:
                log.exception("lookup crashed", namespace=question.namespace)
                return NoAnswer.FAILED
            finally:
                del self._under_way[question]
