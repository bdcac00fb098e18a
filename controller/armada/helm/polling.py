"""Short waits inside a task."""

import time
from collections.abc import Callable

from controller.runtime.context import IsCancelled
from controller.runtime.failures import Cancelled


def until_none(look: Callable[[], list[str]], seconds: float, cancelled: IsCancelled) -> list[str]:
    """Gives what `look` still finds when the time is up."""
    deadline, pause = time.monotonic() + seconds, 0.1
    while (left := look()) and time.monotonic() < deadline:
        if cancelled():
            raise Cancelled
        time.sleep(pause)
        pause = min(2 * pause, 1)
    return left
