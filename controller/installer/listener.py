"""Showing a run while it goes on: its log in ours, and its progress in status."""

import time

import structlog

from controller.installer.klang.host import ObjectOutcome
from controller.installer.status import RunLog
from crds.installer import INSTALLER, Sync, SyncState
from kube.client import Client, Patch
from kube.objects import Key, Obj

# Each write stores the whole object again, script and all.
INTERVAL_SECONDS = 1
WRITE_SECONDS = 5

log = structlog.get_logger()


class RunListener:
    """Listens to a run on its task's thread, and is published from the passes meanwhile."""

    def __init__(self) -> None:
        self.run = RunLog()
        self._text = self._published = self.run.progress()
        self._published_at = time.monotonic()

    def logged(self, line: int, text: str) -> None:
        log.info("script logged", line=line, text=text)

    def warned(self, line: int, text: str) -> None:
        log.warning("script warned", line=line, text=text)

    def stepped(self, name: str) -> None:
        self.run.step = name
        self._text = self.run.progress()

    def acted(self, action: ObjectOutcome) -> None:
        self.run.add(action)
        self._text = self.run.progress()
        (log.info if action.succeeded else log.warning)("script acted", operation=action.operation, text=str(action))

    def publish(self, client: Client, key: Key, uid: str) -> Obj | None:
        """Returns the Installer if it was written. A status that a user has just removed must stay removed."""
        text = self._text
        if text == self._published or time.monotonic() - self._published_at < INTERVAL_SECONDS:
            return None
        self._published_at = time.monotonic()
        changes = Sync(status="")
        changes.set_state(SyncState.DOWNLOADED, "Progressing", text)
        operations: list[Obj] = [
            {"op": "test", "path": "/metadata/uid", "value": uid},
            {"op": "test", "path": "/status/sync/status", "value": SyncState.DOWNLOADED},
        ]
        for name, value in changes.as_stored().items():
            operations.append({"op": "add", "path": f"/status/sync/{name}", "value": value})
        written = client.with_timeout(WRITE_SECONDS).patch(INSTALLER.resource, key, operations, Patch.JSON)
        self._published = text
        return written
