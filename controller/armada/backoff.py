"""When to try a task again after it has failed."""

import time
from dataclasses import dataclass

from controller.runtime.failures import Failure
from crds.outcome import Stalled
from kube.backoff import backoff

FIRST_RETRY = 2
LONGEST_RETRY = 300
# There are few of these, so they should outlast a short outage.
FIRST_DISRUPTIVE_RETRY = 60


class ActionFailed(Failure):
    def __init__(self, code: str, message: str, *, lasting: bool, disruptive: bool, install: bool) -> None:
        super().__init__(code, message)
        self.lasting = lasting
        """Whether it cannot heal by itself."""
        self.disruptive = disruptive
        """Whether the try deleted something or ran a hook's Job or Pod, as the next would."""
        self.install = install

    @property
    def counts(self) -> bool:
        """Towards the limit of tries. Any other failure is tried again for ever."""
        return self.lasting or self.disruptive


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
        patient = isinstance(failure, ActionFailed) and failure.disruptive and not failure.lasting
        pause = backoff(count, first=FIRST_DISRUPTIVE_RETRY if patient else FIRST_RETRY, longest=LONGEST_RETRY)
        return cls(failure.code, failure.message, count, time.monotonic() + pause)

    @property
    def remaining(self) -> float | None:
        """Seconds until the next try, or None once it is due."""
        left = self.retry_at - time.monotonic()
        return left if left > 0 else None

    @property
    def outcome(self) -> Stalled:
        return Stalled(self.code, self.message, recheck=self.remaining)
