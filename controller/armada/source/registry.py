"""Pulling a chart from an OCI registry.

`helm pull` would follow redirects and token services to any address, and read without limit. It
takes few requests, so they go through the guarded downloader instead.
"""

import hashlib
import io
import re
from typing import IO, Any
from urllib.parse import urlencode

import orjson
from requests.utils import parse_header_links

from controller.armada.source.archive import MAX_ARCHIVE, BadArchive, sha256_of
from controller.runtime.context import IsCancelled
from controller.runtime.downloads import Downloader, DownloadError
from controller.runtime.memory import MIB
from crds.urls import DIGEST, OciReference, origin_of
from kube.objects import dig

MAX_DOCUMENT = MIB
MAX_INDEX_ENTRIES = 16
MAX_TAGS = 20_000
MAX_TAG_PAGES = 200

_MANIFESTS = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json"
_CHART_LAYERS = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")
_PARAMETER = re.compile(r'(\w+)=(?:"([^"]*)"|([^,\s]*))')


class Registry:
    """One repository of it."""

    def __init__(
        self, downloader: Downloader, reference: OciReference, login: str, *, plain_http: bool, cancelled: IsCancelled
    ) -> None:
        self._downloader, self._repository, self._cancelled = downloader, reference.repository, cancelled
        self._schemes = ("http://", "https://") if plain_http else ("https://",)
        self._base = f"{self._schemes[0]}{reference.host}/v2/{reference.repository}"
        self._login = {"Authorization": login} if login else {}
        self._headers: dict[str, str] = {}

    def tags(self) -> list[str]:
        first = url = f"{self._base}/tags/list"
        self._sign_in("GET", url)
        tags: list[str] = []
        for _ in range(MAX_TAG_PAGES):
            page = io.BytesIO()
            headers = self._downloader.save(
                url, page, limit=MAX_DOCUMENT, headers=self._headers, cancelled=self._cancelled
            )
            listed = _json(page.getvalue())
            if not isinstance(listed, dict) or not isinstance(listed.get("tags", ""), list | None):
                raise DownloadError(url, "the registry sent no list of tags")
            tags += map(str, listed["tags"] or ())
            following = [each for each in parse_header_links(headers.get("Link", "")) if each.get("rel") == "next"]
            if len(tags) > MAX_TAGS:
                break
            if not following:
                return tags
            url = f"{first}?{following[0]['url'].partition('?')[2]}"  # the token goes to no other place
        raise BadArchive(f"it has more than {MAX_TAGS} tags or {MAX_TAG_PAGES} pages of them; name an exact version")

    def pull(self, version: str, sink: IO[bytes], known: str = "") -> str:
        """Gives the digest of the manifest. If that is `known`, nothing is written."""
        url = f"{self._base}/manifests/{version}"
        # Registries that count pulls leave a HEAD out.
        self._sign_in("HEAD", url)
        if known:
            with self._downloader.open(url, method="HEAD", headers=self._headers, cancelled=self._cancelled) as answer:
                if answer.ok and answer.headers.get("Docker-Content-Digest") == known:
                    return known
        manifest, digest = self._manifest(version)
        if digest != known:
            layer = self._chart_layer(manifest)
            url, headers = f"{self._base}/blobs/{layer}", self._headers
            self._downloader.save(
                url, sink, limit=MAX_ARCHIVE, headers=headers, cancelled=self._cancelled, verbatim=True
            )
            if f"sha256:{sha256_of(sink)}" != layer:
                raise BadArchive("the registry sent an archive that does not match its manifest")
        return digest

    def _manifest(self, version: str) -> tuple[Any, str]:
        url = f"{self._base}/manifests/{version}"
        manifest = self._downloader.read(url, limit=MAX_DOCUMENT, headers=self._headers, cancelled=self._cancelled)
        digest = f"sha256:{hashlib.sha256(manifest).hexdigest()}"
        if version.startswith("sha256:") and version != digest:
            raise BadArchive("the registry sent a manifest with another digest")
        return _json(manifest), digest

    def _chart_layer(self, manifest: Any) -> str:
        """An index lists manifests: beside the chart's, perhaps those of its signatures or of images."""
        entries = _descriptors(manifest, "manifests")
        if len(entries) > MAX_INDEX_ENTRIES:
            raise BadArchive(f"it is an index of more than {MAX_INDEX_ENTRIES} manifests; name the chart's by digest")
        manifests = (self._manifest(entry["digest"])[0] for entry in entries) if entries else [manifest]
        layers = {layer for each in manifests if (layer := _first_chart_layer(each))}
        if not layers:
            raise BadArchive("it has no Helm chart layer; publish it with `helm push`")
        if len(layers) > 1:
            raise BadArchive("it is an index of several charts; name one by the digest of its manifest")
        return layers.pop()

    def _sign_in(self, method: str, url: str) -> None:
        """Answer the registry's challenge, if it makes one."""
        if self._headers:
            return
        accept = {"Accept": f"{_MANIFESTS}, application/json"}
        with self._downloader.open(url, method=method, headers=accept, cancelled=self._cancelled) as response:
            # A host that the registry redirects to has no say in where the login goes.
            is_challenge = response.status_code == 401 and origin_of(response.url) == origin_of(url)
            challenge = response.headers.get("WWW-Authenticate", "") if is_challenge else ""
        scheme, _, parameters = challenge.partition(" ")
        needs_token = scheme.lower() == "bearer" and not self._login.get("Authorization", "").startswith("Bearer ")
        self._headers = accept | (self._token(url, parameters) if needs_token else self._login)

    def _token(self, url: str, challenge: str) -> dict[str, str]:
        parameters = {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(challenge)}
        realm = parameters.get("realm") or ""
        if not realm.startswith(self._schemes):
            raise DownloadError(url, "the registry names a token service that does not use https")
        query = {"service": parameters.get("service") or "", "scope": f"repository:{self._repository}:pull"}
        service = f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}"
        answer = _json(
            self._downloader.read(service, limit=MAX_DOCUMENT, headers=self._login, cancelled=self._cancelled)
        )
        token = dig(answer, "token") or dig(answer, "access_token")
        if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token):
            raise DownloadError(service, "the token service sent no token")
        return {"Authorization": f"Bearer {token}"}


def _first_chart_layer(manifest: Any) -> str:
    return next(
        (each["digest"] for each in _descriptors(manifest, "layers") if each.get("mediaType") in _CHART_LAYERS), ""
    )


def _descriptors(manifest: Any, field: str) -> list[Any]:
    listed = dig(manifest, field)
    return (
        [each for each in listed if re.fullmatch(DIGEST, str(dig(each, "digest")))] if isinstance(listed, list) else []
    )


def _json(document: bytes) -> Any:
    try:
        return orjson.loads(document)
    except orjson.JSONDecodeError:
        return None
