"""Reading a resource's release, and bringing the resource back when that changes."""

from dataclasses import dataclass
from functools import partial

from controller.armada.helm import record
from controller.armada.helm.record import Contents
from controller.armada.helm.storage import History, Release, ReleaseStore
from controller.armada.outside import outside_objects
from controller.armada.ownership import owns
from controller.armada.progress import Progress
from controller.armada.runner import ChartRequest
from controller.runtime.context import Context
from controller.runtime.failures import Cancelled, Failure
from controller.runtime.references import Reader, References
from crds.armada.status import MAX_OUTSIDE_OBJECTS
from kube.client import Client
from kube.discovery import Discovery
from kube.errors import Forbidden, NotFound


@dataclass(frozen=True)
class ReleaseObserver:
    """Made for one pass. It notes in status what it sees."""

    request: ChartRequest
    progress: Progress
    secrets: References
    reader: Reader

    def history(self, client: Client) -> History:
        storage = ReleaseStore(client, self.request.key)
        newest = history[-1] if (history := storage.history()) else None
        self.request.status.helm_status = newest.status if newest else "Unknown"
        # Whatever anyone does to a release changes its newest Secret or makes the next.
        followed = [storage.secret((newest.number if newest else 0) + step) for step in (0, 1)]
        for secret in followed:
            self.secrets.follow(self.reader, secret)
        # A change between our read and now woke nobody.
        seen = [self.secrets.versions.get(secret) for secret in followed]
        if self.secrets.versions.synced.is_set() and seen != [newest.resource_version if newest else None, None]:
            self.reader.queue.add_after(self.request.key, 2)
        return history

    def release(self, client: Client, history: History) -> Release:
        """Raises Pending while the newest revision is read. If that changes meanwhile, it is read again."""
        newest = history[-1]
        work = partial(_read_contents, ReleaseStore(client, self.request.key), newest.number)
        contents = self.progress.background.result("reading the release", newest.resource_version, work)
        if owns(self.request.obj, self.request.status, history):
            self._note_outside_objects(client, contents)
        return Release(history, contents)

    def _note_outside_objects(self, client: Client, contents: Contents) -> None:
        progress, status = self.progress, self.request.status
        if progress.outside_is_of is not contents:
            found = list(outside_objects(Discovery(client), self.request.key.namespace, contents))
            if contents.status != "deployed":  # those of earlier revisions may be there still
                found += [each for each in status.outside_objects or progress.outside if each not in found]
            progress.outside, progress.outside_is_of = found[:MAX_OUTSIDE_OBJECTS], contents
        status.outside_objects = progress.outside


def _read_contents(storage: ReleaseStore, number: int, context: Context) -> Contents:
    try:
        return storage.read(context, number, record.contents_of)
    except Forbidden as error:
        raise Failure("GetLastReleaseFailed", str(error)) from None
    except NotFound:
        raise Cancelled from None  # the pass that this wakes finds another history
