"""The ways of not knowing, and how long an old answer may stand in for a new one."""

import time

from kube.client import Selection
from kube.errors import KubeError

# Enough for the API server to come back from a restart, with no status written. That goes for a
# refusal too: a server that is starting refuses everyone until it has read its roles.
PATIENCE_SECONDS = 30


class NotSynced(Exception):
    """The first answer has not come yet. Its readers are woken when it does."""


class Unreadable(Exception):
    def __init__(self, selection: Selection, error: KubeError) -> None:
        super().__init__(str(error))
        self.selection, self.error = selection, error


class Outage:
    """A run of failed attempts."""

    def __init__(self) -> None:
        self._since: float | None = None

    def note_failure(self) -> bool:
        """Returns whether it has lasted long enough to be reported."""
        now = time.monotonic()
        if self._since is None:
            self._since = now
        return now - self._since >= PATIENCE_SECONDS

    def end(self) -> None:
        self._since = None
