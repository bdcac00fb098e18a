"""Time, as something that tests can replace."""

import threading
import time


class Clock:
    def now(self) -> float:
        """Monotonic seconds."""
        return time.monotonic()

    def wait(self, event: threading.Event, seconds: float) -> bool:
        """Returns whether the event was set before the time was up."""
        return event.wait(seconds)


SYSTEM_CLOCK = Clock()
