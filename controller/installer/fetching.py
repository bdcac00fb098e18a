"""An Installer's downloads, each with as much of its Secret as that host may see."""

from collections.abc import Callable
from typing import IO, NamedTuple

from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

from controller.installer.klang import limits
from controller.installer.klang.limits import Abort
from controller.runtime.credentials import BadCredentials, Credentials
from controller.runtime.downloads import Downloader, DownloadError, TooLarge
from controller.runtime.failures import Failure
from crds.installer import InstallerSpec
from crds.urls import redacted
from kube.client import Client
from kube.errors import Forbidden
from kube.objects import Key
from kube.resources import SECRETS


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> "Origin | None":
        try:
            parts = parse_url(url)  # the parser that will make the connection
        except LocationParseError:
            return None
        return cls(parts.scheme or "", parts.host or "", parts.port or (443 if parts.scheme == "https" else 80))


class Fetcher:
    """For the command line, which has no Secret."""

    def __init__(self, downloader: Downloader) -> None:
        self._downloader = downloader

    def save(self, url: str, sink: IO[bytes], limit: int, cancelled: Callable[[], bool]) -> None:
        """Raises Abort for a body that is too large, which no retry would cure, and otherwise DownloadError."""
        downloader, headers = self._for(url)
        try:
            downloader.save(url, sink, limit=limit, headers=headers, cancelled=cancelled)
        except TooLarge:
            raise Abort(f"{redacted(url)} is larger than the limit of {limits.spelt(limit)}") from None

    def explain(self, url: str, error: DownloadError) -> str:
        return str(error)

    def _for(self, url: str) -> tuple[Downloader, dict[str, str]]:
        return self._downloader, {}


class InstallerFetcher(Fetcher):
    """The CA holds for every host. The login and the client certificate are for those that the spec names."""

    def __init__(self, downloader: Downloader, spec: InstallerSpec, credentials: Credentials) -> None:
        authority = Credentials(credentials.name, {"ca.crt": credentials.data.get("ca.crt", b"")})
        super().__init__(downloader.with_tls(authority.tls()))
        self._secret, self._identified = credentials.name, downloader.with_tls(credentials.tls())
        urls = [spec.url, *(host if "://" in host else f"https://{host}" for host in spec.credential_hosts)]
        self._logins = {
            origin: credentials.authorization(parse_url(url).netloc or "") for url in urls if (origin := Origin.of(url))
        }

    @classmethod
    def of(cls, downloader: Downloader, spec: InstallerSpec, namespace: str, deployer: Client) -> "InstallerFetcher":
        """Reads the Secret, if there is one. Raises Failure if it is of no use."""
        if not spec.secret_name:
            return cls(downloader, spec, Credentials())
        key = Key(namespace, spec.secret_name)
        try:
            if (secret := deployer.find(SECRETS, key)) is None:
                raise Failure("SecretMissing", f"spec.secretName: Secret {key} does not exist; create it")
            return cls(downloader, spec, Credentials.of(secret))
        except Forbidden as error:
            raise Failure("SecretForbidden", f"spec.secretName: let the ServiceAccount get it: {error}") from None
        except BadCredentials as error:
            raise Failure("SecretInvalid", f"spec.secretName: {error}") from None

    def explain(self, url: str, error: DownloadError) -> str:
        if not error.concerns_credentials:
            return str(error)
        if not self._secret:
            return f"{error}; spec.secretName can give a login, a CA or a client certificate"
        if Origin.of(url) in self._logins:
            return f"{error}; check the Secret {self._secret}"
        return f"{error}; check the Secret {self._secret}, of which only spec.credentialHosts get more than ca.crt"

    def _for(self, url: str) -> tuple[Downloader, dict[str, str]]:
        if (origin := Origin.of(url)) is None or origin not in self._logins:
            return self._downloader, {}
        return self._identified, {"Authorization": login} if (login := self._logins[origin]) else {}
