"""Pulling a chart from an OCI registry.

`helm pull` would follow redirects and token services to any address, and read without limit. It
takes three requests, so they go through the guarded downloader instead.
"""

import hashlib
import re
from collections.abc import Callable
from typing import IO, Any
from urllib.parse import urlencode

import orjson

from controller.armada.source.archive import MAX_ARCHIVE, MIB, BadArchive
from controller.runtime.downloads import Downloader, DownloadError
from crds.urls import DIGEST, OciReference
from kube.objects import dig

MAX_DOCUMENT = MIB

_MANIFEST = "application/vnd.oci.image.manifest.v1+json"
_CHART_LAYERS = ("application/vnd.cncf.helm.chart.content.v1.tar+gzip", "application/tar+gzip")
_PARAMETER = re.compile(r'(\w+)=(?:"([^"]*)"|([^,\s]*))')


class Pull:
    def __init__(
        self, downloader: Downloader, reference: OciReference, *, plain_http: bool, cancelled: Callable[[], bool]
    ) -> None:
        self._downloader, self._reference, self._cancelled = downloader, reference, cancelled
        self._schemes = ("http://", "https://") if plain_http else ("https://",)
        self._base = f"{self._schemes[0]}{reference.host}/v2/{reference.repository}"

    def save(self, sink: IO[bytes], credentials: str) -> None:
        version = self._reference.version
        url = f"{self._base}/manifests/{version}"
        headers = {"Accept": _MANIFEST} | self._sign_in(url, credentials)
        manifest = self._downloader.read(url, limit=MAX_DOCUMENT, headers=headers, cancelled=self._cancelled)
        if version.startswith("sha256:") and version != f"sha256:{hashlib.sha256(manifest).hexdigest()}":
            raise BadArchive("the registry sent a manifest with another digest")
        layer = _chart_layer(manifest)
        url = f"{self._base}/blobs/{layer}"
        self._downloader.save(url, sink, limit=MAX_ARCHIVE, headers=headers, cancelled=self._cancelled)
        if f"sha256:{sha256_of(sink)}" != layer:
            raise BadArchive("the registry sent an archive that does not match its manifest")

    def _sign_in(self, url: str, credentials: str) -> dict[str, str]:
        """The header that answers the registry's challenge, if it makes one."""
        with self._downloader.open(url, headers={"Accept": _MANIFEST}, cancelled=self._cancelled) as response:
            challenge = response.headers.get("WWW-Authenticate", "") if response.status_code == 401 else ""
        given = {"Authorization": credentials} if credentials else {}
        scheme, _, rest = challenge.partition(" ")
        if scheme.lower() != "bearer" or credentials.startswith("Bearer "):
            return given
        parameters = {name.lower(): quoted or bare for name, quoted, bare in _PARAMETER.findall(rest)}
        realm = parameters.get("realm") or ""
        if not realm.startswith(self._schemes):
            raise DownloadError(url, "the registry names a token service that does not use https")
        query = {"service": parameters.get("service") or "", "scope": f"repository:{self._reference.repository}:pull"}
        service = f"{realm}{'&' if '?' in realm else '?'}{urlencode(query)}"
        answer = _json(self._downloader.read(service, limit=MAX_DOCUMENT, headers=given, cancelled=self._cancelled))
        token = dig(answer, "token") or dig(answer, "access_token")
        if not isinstance(token, str) or not re.fullmatch(r"[!-~]+", token):
            raise DownloadError(service, "the token service sent no token")
        return {"Authorization": f"Bearer {token}"}


def sha256_of(file: IO[bytes]) -> str:
    file.seek(0)
    checksum = hashlib.sha256()
    while chunk := file.read(64 * 1024):
        checksum.update(chunk)
    return checksum.hexdigest()


def _chart_layer(manifest: bytes) -> str:
    layers = dig(_json(manifest), "layers")
    if isinstance(layers, list):
        for layer in layers:
            if dig(layer, "mediaType") in _CHART_LAYERS and re.fullmatch(DIGEST, str(layer.get("digest"))):
                return str(layer["digest"])
    raise BadArchive("it has no Helm chart layer; publish it with `helm push`")


def _json(document: bytes) -> Any:
    try:
        return orjson.loads(document)
    except orjson.JSONDecodeError:
        return None
