"""When to try a task again after it has failed."""

import time
from dataclasses import dataclass

from controller.runtime.failures import Failure
from crds.outcome import Stalled
from kube.backoff import backoff

FIRST_RETRY = 2
LONGEST_RETRY = 300


@dataclass(frozen=True)
class Backoff:
    """The queue's backoff cannot pace helm: each revision that it writes brings the key back at once."""

    code: str
    message: str
    count: int
    retry_at: float

    @classmethod
    def after(cls, failure: Failure, previous: "Backoff | None") -> "Backoff":
        count = previous.count + 1 if previous else 1
        pause = backoff(count, first=FIRST_RETRY, longest=LONGEST_RETRY)
        return cls(failure.code, failure.message, count, time.monotonic() + pause)

    @property
    def remaining(self) -> float | None:
        """Seconds until the next try, or None once it is due."""
        left = self.retry_at - time.monotonic()
        return left if left > 0 else None

    @property
    def outcome(self) -> Stalled:
        return Stalled(self.code, self.message, recheck=self.remaining)
