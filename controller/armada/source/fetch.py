"""Downloading the chart that a resource points at, unless it is the one that was downloaded before."""

import tempfile
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import urljoin, urlsplit

from controller.armada.source.archive import MAX_ARCHIVE, BadArchive, sha256_of
from controller.armada.source.chart import Chart, inspect
from controller.armada.source.index import MAX_INDEX, urls_by_version
from controller.armada.source.registry import Registry
from controller.runtime.context import Context
from controller.runtime.credentials import BadCredentials, Credentials
from controller.runtime.downloads import Downloader, DownloadError
from controller.runtime.failures import Failure
from controller.runtime.parsing import SMALL, parse
from crds import versions
from crds.armada.spec import Source
from crds.urls import OciReference, origin_of, redacted
from kube.objects import Obj

FindSecret = Callable[[str], Obj | None]


class Outage(Failure):
    """The source gave nothing, as opposed to something wrong."""


@dataclass(frozen=True)
class Resolved:
    """Where a source led, and how to ask whether that has changed."""

    url: str
    version: str = ""
    """As the repository lists it."""
    index_conditions: Mapping[str, str] = field(default_factory=dict)
    """The headers of a conditional request."""
    archive_conditions: Mapping[str, str] = field(default_factory=dict)
    manifest_digest: str = ""


class Fetched(NamedTuple):
    resolved: Resolved
    chart: Chart
    archive: IO[bytes] | None
    """A file without a name, so it goes when it is closed or we are killed. None if the chart is the known one."""


def fetch(
    downloader: Downloader, source: Source, find_secret: FindSecret, known: Fetched | None, context: Context
) -> Fetched:
    if source.form_problem:
        raise Failure("ArtifactFailed", f"data.source.location: {source.form_problem}")
    try:
        credentials = _credentials(source, find_secret)
        return _Fetch(downloader.with_tls(credentials.tls()), source, credentials, context).run(known)
    except BadCredentials as error:
        raise Failure("ArtifactFailed", f"data.source.secret_name: {error}") from None
    except DownloadError as error:
        cure = "; check data.source.secret_name" if error.concerns_credentials else ""
        raise Outage("ArtifactFailed", f"{error}{cure}") from None
    except BadArchive as error:
        raise Failure("ArtifactFailed", f"cannot use {redacted(source.location)}: {error}") from None


def _credentials(source: Source, find_secret: FindSecret) -> Credentials:
    if not source.secret_name:
        return Credentials()
    if (secret := find_secret(source.secret_name)) is None:
        raise Outage("ArtifactFailed", f"data.source.secret_name: Secret {source.secret_name} does not exist")
    return Credentials.of(secret)


class _Fetch:
    def __init__(self, downloader: Downloader, source: Source, credentials: Credentials, context: Context) -> None:
        self._downloader, self._source, self._credentials, self._context = downloader, source, credentials, context
        self._registry: Registry | None = None

    def run(self, known: Fetched | None) -> Fetched:
        resolved = self._resolve(known.resolved if known else None)
        if known and known.resolved.url == resolved.url:
            resolved = replace(known.resolved, version=resolved.version, index_conditions=resolved.index_conditions)
        with ExitStack() as unless_new:
            # Unbuffered, or closing it would move the position of a copy that has been lent.
            archive = unless_new.enter_context(tempfile.TemporaryFile(buffering=0))
            if (downloaded := self._download(resolved, archive)) is None:
                assert known
                return Fetched(resolved, known.chart, None)
            if self._source.sha256 and (actual := sha256_of(archive)) != self._source.sha256.lower():
                raise BadArchive(f"its SHA-256 is {actual}, not the one in data.source.sha256")
            chart = inspect(archive, self._context)
            unless_new.pop_all()
        return Fetched(downloaded, chart, archive)

    def _resolve(self, known: Resolved | None) -> Resolved:
        source = self._source
        if not source.chart:
            return Resolved(source.location)
        if not (reference := OciReference.parse(source.in_registry("0"))):
            return self._resolve_by_index(known)
        if versions.is_exact(source.version):
            return Resolved(source.in_registry(source.version), source.version)
        version = self._choose([tag.replace("_", "+") for tag in self._registry_of(reference).tags()])
        return Resolved(source.in_registry(version), version)

    def _resolve_by_index(self, known: Resolved | None) -> Resolved:
        base, mark, query = self._source.location.partition("?")
        url = f"{base.rstrip('/')}/index.yaml{mark}{query}"
        with tempfile.NamedTemporaryFile(prefix="kubegraft-index-") as index:
            conditions = self._save(url, index, known.index_conditions if known else {}, limit=MAX_INDEX)
            if conditions is None:
                assert known
                return known
            index.flush()
            size = min(index.tell(), SMALL + 1)  # it is read as a stream, so its size costs only time
            urls = parse(self._context, size, urls_by_version, Path(index.name), self._source.chart)
        version = self._choose(list(urls))
        try:
            # As with Helm, the repository's query goes along to a relative URL.
            parts = urlsplit(urls[version])
            is_relative = not (parts.scheme or parts.netloc or parts.query)
            return Resolved(urljoin(url, urls[version]) + (mark + query if is_relative else ""), version, conditions)
        except ValueError:
            raise BadArchive(f"its index.yaml has an invalid URL for version {version}") from None

    def _choose(self, offered: list[str]) -> str:
        chart, wanted = self._source.chart, self._source.version
        if not offered:
            raise BadArchive(f"it has no chart named {chart}; check data.source.chart")
        if version := parse(self._context, 256 * len(offered), versions.choose, wanted, offered):
            return version
        highest = versions.choose(">=0.0.0-0", offered[:100] + offered[-100:])
        raise BadArchive(
            f"no version of {chart} matches data.source.version {wanted or '*'}"
            + (f"; one that it has is {highest}" if highest else "")
        )

    def _download(self, resolved: Resolved, archive: IO[bytes]) -> Resolved | None:
        """None if it has not changed."""
        if reference := OciReference.parse(resolved.url):
            digest = self._registry_of(reference).pull(reference.version, archive, resolved.manifest_digest)
            return None if digest == resolved.manifest_digest else replace(resolved, manifest_digest=digest)
        conditions = self._save(resolved.url, archive, resolved.archive_conditions, limit=MAX_ARCHIVE, verbatim=True)
        return None if conditions is None else replace(resolved, archive_conditions=conditions)

    def _save(
        self, url: str, sink: IO[bytes], conditions: Mapping[str, str], *, limit: int, verbatim: bool = False
    ) -> dict[str, str] | None:
        """Gives the conditions for the next request, or None if the server says that nothing has changed."""
        login = self._login_for(url)
        headers = {**conditions, **({"Authorization": login} if login else {})}
        try:
            answer = self._downloader.save(
                url, sink, limit=limit, headers=headers, cancelled=self._context.cancelled, verbatim=verbatim
            )
        except DownloadError as error:
            if error.status == 304 and conditions:
                return None
            raise
        if tag := answer.get("ETag"):
            return {"If-None-Match": tag}
        # A file could change again within the second in which it was fetched.
        modified = answer.get("Last-Modified")
        return {"If-Modified-Since": modified} if modified and modified != answer.get("Date") else {}

    def _registry_of(self, reference: OciReference) -> Registry:
        if not self._registry:
            own = self._source.location.startswith("oci://")
            login = (
                self._credentials.authorization(reference.host) if own else self._login_for(f"https://{reference.host}")
            )
            self._registry = Registry(
                self._downloader,
                reference,
                login,
                plain_http=self._source.plain_http,
                cancelled=self._context.cancelled,
            )
        return self._registry

    def _login_for(self, url: str) -> str:
        """An index may point anywhere, and the login is meant for the repository alone."""
        origin = origin_of(url)
        return (
            self._credentials.authorization(origin[1]) if origin and origin == origin_of(self._source.location) else ""
        )
