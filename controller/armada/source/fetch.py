"""Getting the chart that a resource points at, and looking for a newer one now and then."""

import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import IO

from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from controller.armada.backoff import Backoff
from controller.armada.source.archive import MAX_ARCHIVE, BadArchive, Chart, inspect
from controller.armada.source.credentials import authorization
from controller.armada.source.registry import Pull, Reference, sha256_of
from controller.runtime.downloads import Downloader, DownloadError
from controller.runtime.tasks import Failure, Task
from crds.armada import Source
from crds.urls import redacted
from kube.objects import Obj

Fetched = tuple[Chart, IO[bytes]]


class Outage(Failure):
    """The source gave nothing, as opposed to something wrong."""


def fetch(
    downloader: Downloader, source: Source, find_secret: Callable[[str], Obj | None], cancelled: Callable[[], bool]
) -> Fetched:
    """The archive is a file without a name, so it goes when it is closed or we are killed."""

    def credentials(host: str) -> str:
        if not source.secret_name:
            return ""
        if (secret := find_secret(source.secret_name)) is None:
            raise Outage("ArtifactFailed", f"data.source.secret_name: Secret {source.secret_name} does not exist")
        return authorization(secret, host)

    location = source.location
    if not location:
        raise Failure("ArtifactFailed", "data.source.location: give the URL of a packaged chart")
    with ExitStack() as unless_good:
        archive = unless_good.enter_context(tempfile.TemporaryFile())
        try:
            if not location.startswith("oci://"):
                headers = {"Authorization": header} if (header := credentials(_host(location))) else {}
                downloader.save(location, archive, limit=MAX_ARCHIVE, headers=headers, cancelled=cancelled)
            elif reference := Reference.parse(location):
                pull = Pull(downloader, reference, plain_http=source.plain_http, cancelled=cancelled)
                pull.save(archive, credentials(reference.host))
            else:
                form = "oci://host/repository:version or oci://host/repository@sha256:digest"
                raise Failure("ArtifactFailed", f"data.source.location: write it as {form}")
            if source.sha256 and (actual := sha256_of(archive)) != source.sha256.lower():
                raise BadArchive(f"its SHA-256 is {actual}, not the one in data.source.sha256")
            chart = inspect(archive)
        except DownloadError as error:
            cure = "; check data.source.secret_name" if error.status in (401, 403) else ""
            raise Outage("ArtifactFailed", f"{error}{cure}") from None
        except BadArchive as error:
            raise Failure("ArtifactFailed", f"cannot use {redacted(location)}: {error}") from None
        unless_good.pop_all()
    return chart, archive


def _host(url: str) -> str:
    with suppress(LocationParseError):
        return parse_url(url).netloc or ""
    return ""


class Supply:
    """What is known of the source of one generation."""

    def __init__(self, interval: float) -> None:
        self.chart: Chart | None = None
        """From the latest fetch that worked."""
        self.archive: IO[bytes] | None = None
        """Kept only until it is used or found to be needless."""
        self.backoff: Backoff | None = None
        self.outage = False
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
        lacking = need_archive and not self.archive and not self.backoff
        if not self._task and (lacking or time.monotonic() >= self._due):
            self._task = start()

    def drop_archive(self) -> None:
        if self.archive:
            self.archive.close()
        self.archive = None

    def close(self) -> None:
        self.drop_archive()
        if self._task:
            self._task.cancel()
