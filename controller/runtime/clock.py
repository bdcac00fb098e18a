"""The time as one pass sees it."""

from dataclasses import dataclass
from datetime import datetime

# A spec may name any duration, and a thread cannot wait for any.
LONGEST_WAIT = 86400


@dataclass
class Clock:
    """It stands still, and notes the nearest moment that was asked about in vain. That is when to look again."""

    now: datetime
    recheck: float | None = None

    def has_passed(self, seconds: float, since: datetime) -> bool:
        left = seconds - (self.now - since).total_seconds()
        if left > 0:
            self.recheck_in(left)
        return left <= 0

    def recheck_in(self, seconds: float) -> None:
        self.recheck = min(seconds, LONGEST_WAIT if self.recheck is None else self.recheck)
