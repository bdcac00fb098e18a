"""The chart that was last fetched for a resource, and when to look for a newer one."""

import time
from collections.abc import Callable
from typing import IO

from controller.armada.backoff import Backoff
from controller.armada.source.archive import Chart
from controller.armada.source.fetch import Fetched, Outage
from controller.runtime.failures import Failure
from controller.runtime.tasks import Task


class SourceCache:
    """What is known of the source of one generation."""

    def __init__(self, interval: float) -> None:
        self.chart: Chart | None = None
        """From the latest fetch that worked."""
        self.archive: IO[bytes] | None = None
        """Kept only until it is used or found to be needless."""
        self.backoff: Backoff | None = None
        self.outage = False
        """Whether the latest failure was that the source gave nothing."""
        self._interval, self._due = interval, 0.0
        self._task: Task[Fetched] | None = None

    @property
    def next_fetch(self) -> float:
        """In how many seconds."""
        return self._interval if self._task else max(0, self._due - time.monotonic())

    def collect(self) -> Failure | None:
        """Take in a fetch that has ended. Returns its failure."""
        if not (task := self._task) or not task.done:
            return None
        self._task = None
        if task.failure:
            self.backoff, self.outage = Backoff.after(task.failure, self.backoff), isinstance(task.failure, Outage)
            self._due = self.backoff.retry_at
        elif task.result:
            self.drop_archive()
            self.chart, self.archive = task.result
            self.backoff, self._due = None, time.monotonic() + self._interval
        return task.failure

    def refresh(self, start: Callable[[], Task[Fetched]], *, need_archive: bool = False) -> None:
        missing = need_archive and not self.archive and not self.backoff
        if not self._task and (missing or time.monotonic() >= self._due):
            self._task = start()

    def drop_archive(self) -> None:
        if self.archive:
            self.archive.close()
        self.archive = None

    def close(self) -> None:
        self.drop_archive()
        if self._task:
            self._task.cancel()
