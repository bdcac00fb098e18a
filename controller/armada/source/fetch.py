"""Downloading the chart that a resource points at."""

import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import IO

from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from controller.armada.source.archive import MAX_ARCHIVE, BadArchive, Chart, inspect
from controller.armada.source.credentials import authorization
from controller.armada.source.registry import Pull, sha256_of
from controller.runtime.downloads import Downloader, DownloadError
from controller.runtime.failures import Failure
from crds.armada import Source
from crds.urls import OciReference, redacted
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
    if source.form_problem:
        raise Failure("ArtifactFailed", f"data.source.location: {source.form_problem}")
    with ExitStack() as unless_good:
        archive = unless_good.enter_context(tempfile.TemporaryFile())
        try:
            if reference := OciReference.parse(location):
                pull = Pull(downloader, reference, plain_http=source.plain_http, cancelled=cancelled)
                pull.save(archive, credentials(reference.host))
            else:
                headers = {"Authorization": header} if (header := credentials(_host(location))) else {}
                downloader.save(location, archive, limit=MAX_ARCHIVE, headers=headers, cancelled=cancelled)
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
