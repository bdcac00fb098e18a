"""Showing a run while it goes on: its log in ours, and its progress in status."""

import contextvars
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import structlog

from controller.installer.klang.host import Action
from controller.installer.status import State, Tally, headline
from controller.runtime.term import TermEnded
from crds.installer import INSTALLER
from kube.client import Client, Patch
from kube.errors import KubeError
from kube.objects import Key, Obj

# Each write stores the whole object again, script and all.
INTERVAL_SECONDS = 1
WRITE_SECONDS = 5

log = structlog.get_logger()


class Progress:
    """The listener of a run in the controller."""

    def __init__(self) -> None:
        self.tally = Tally()
        self._text = self.tally.progress()

    def logged(self, line: int, text: str) -> None:
        log.info("script logged", line=line, text=text)

    def warned(self, line: int, text: str) -> None:
        log.warning("script warned", line=line, text=text)

    def stepped(self, name: str) -> None:
        self.tally.step = name
        self._text = self.tally.progress()

    def acted(self, action: Action) -> None:
        self.tally.add(action)
        self._text = self.tally.progress()
        (log.info if action.succeeded else log.warning)("script acted", operation=action.operation, text=str(action))

    @contextmanager
    def published(self, client: Client, installer: Obj) -> Iterator[None]:
        """Keep the Installer's status current, from a thread of its own, since the script may be waiting."""
        over = threading.Event()

        def publish(shown: str) -> None:
            while not over.wait(INTERVAL_SECONDS):
                if (text := self._text) != shown:
                    with suppress(KubeError, TermEnded):
                        _write(client.with_timeout(WRITE_SECONDS), installer, text)
                        shown = text

        arguments = (publish, self._text)
        thread = threading.Thread(target=contextvars.copy_context().run, args=arguments, name="progress", daemon=True)
        thread.start()
        try:
            yield
        finally:
            over.set()
            thread.join()


def _write(client: Client, installer: Obj, text: str) -> None:
    """Only while this run is the current one: a status that a user has removed must stay removed."""
    guards = {"/metadata/uid": installer["metadata"]["uid"], "/status/sync/status": State.DOWNLOADED}
    changes = headline(State.DOWNLOADED, "Progressing", text)
    operations = [{"op": "test", "path": path, "value": value} for path, value in guards.items()]
    operations += [{"op": "add", "path": f"/status/sync/{name}", "value": value} for name, value in changes.items()]
    client.patch(INSTALLER.resource, Key.of(installer), operations, Patch.JSON)
