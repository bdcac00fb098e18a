"""The chart that was last fetched for a resource, and when to look for a newer one."""

import math
import os
import time
from collections.abc import Callable
from typing import IO

from controller.armada.backoff import Backoff
from controller.armada.source.chart import Chart
from controller.armada.source.fetch import Fetched, Outage
from controller.runtime.failures import Failure
from controller.runtime.tasks import Task

StartFetch = Callable[[Fetched | None], Task[Fetched]]


class SourceCache:
    """What is known of the source of one generation."""

    def __init__(self, interval: float, *, pinned: bool) -> None:
        self.backoff: Backoff | None = None
        self.outage = False
        """Whether the latest failure was that the source gave nothing."""
        self._interval, self._due = math.inf if pinned else interval, 0.0
        self._task: Task[Fetched] | None = None
        self._latest: Fetched | None = None
        """The latest fetch that worked."""
        self._archive: IO[bytes] | None = None
        """Kept until the release has it."""
        self._tried = False
        """Whether the archive has been lent since the source was last asked."""

    @property
    def chart(self) -> Chart | None:
        return self._latest.chart if self._latest else None

    @property
    def version(self) -> str:
        return self._latest.resolved.version if self._latest else ""

    @property
    def next_fetch(self) -> float:
        """In how many seconds."""
        return math.inf if self._task else max(0, self._due - time.monotonic())

    @property
    def waits_for_memory(self) -> bool:
        return bool(self._task and self._task.memory.waiting)

    def collect(self) -> Failure | None:
        """Take in a fetch that has ended. Returns its failure."""
        if not (task := self._task) or not task.done:
            return None
        self._task = None
        if task.failure:
            self.backoff, self.outage = Backoff.after(task.failure, self.backoff), isinstance(task.failure, Outage)
            self._due = self.backoff.retry_at
        elif task.result:
            if task.result.archive:
                self.drop_archive()
                self._archive = task.result.archive
            self._latest, self._tried = task.result, False
            self.backoff, self._due = None, time.monotonic() + self._interval
        return task.failure

    def refresh(self, start: StartFetch) -> None:
        if not self._task and time.monotonic() >= self._due:
            self._task = start(self._latest)

    def lend_archive(self, start: StartFetch) -> IO[bytes] | None:
        """For the borrower to close, or None until it is here. Each try asks the source whether it has been mended."""
        if self._archive and (not self._tried or self._interval == math.inf):
            self._tried = True
            return os.fdopen(os.dup(self._archive.fileno()), "rb")
        if not self._task and not (self.backoff and self.backoff.remaining):
            self._task = start(self._latest if self._archive else None)
        return None

    def drop_archive(self) -> None:
        if self._archive:
            self._archive.close()
        self._archive = None

    def close(self) -> None:
        self.drop_archive()
        if self._task:
            self._task.cancel()
