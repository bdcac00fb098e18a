"""Which URLs a resource may make the controller fetch. Decisions only: nothing here connects."""

import ipaddress
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from urllib3.exceptions import LocationParseError
from urllib3.util import parse_url

MAX_URL_LENGTH = 8192

# Cloud metadata services that are not link-local: AWS and Google over IPv6, Alibaba, Azure.
_METADATA = frozenset(map(ipaddress.ip_address, ("fd00:ec2::254", "fd20:ce::254", "100.100.100.200", "168.63.129.16")))
_NAT64 = ipaddress.ip_network("64:ff9b::/96")

DIGEST = r"sha256:[0-9a-f]{64}"
_REFERENCE = re.compile(
    r"oci://(?P<host>([-.\w]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?)/(?P<repository>[a-z0-9][-._a-z0-9]*(/[a-z0-9][-._a-z0-9]*)*)"
    rf"(:(?P<tag>\w[-+.\w]{{0,127}}))?(@(?P<digest>{DIGEST}))?",
    re.ASCII,
)


@dataclass(frozen=True)
class OciReference:
    host: str
    repository: str
    version: str
    """A tag, or the manifest's digest."""

    @classmethod
    def parse(cls, location: str) -> "OciReference | None":
        if not (found := _REFERENCE.fullmatch(location)) or not (found["digest"] or found["tag"]):
            return None
        host = "registry-1.docker.io" if found["host"] == "docker.io" else found["host"]
        # A tag cannot hold a version's +, so Helm pushes it as _.
        return cls(host, found["repository"], found["digest"] or found["tag"].replace("+", "_"))


def url_refusal(url: str, allowed_hosts: Sequence[str]) -> str:
    """Why a URL may not be fetched, or an empty string. Its addresses are judged separately."""
    if len(url) > MAX_URL_LENGTH:
        return f"the URL is longer than {MAX_URL_LENGTH} characters"
    try:
        parts = parse_url(url)  # the parser that will make the connection
    except LocationParseError:
        return "it is not a valid URL"
    if parts.scheme not in ("http", "https") or not parts.host:
        return "the URL must start with http:// or https:// and a host"
    host = parts.host.strip("[]").rstrip(".")
    if allowed_hosts and not any(fnmatchcase(host, pattern.lower()) for pattern in allowed_hosts):
        return f"{host} is not among the hosts that the administrator allows (KUBEGRAFT_DOWNLOAD_HOSTS)"
    return ""


def address_refusal(address: str) -> str:
    """Why an IP address may not be connected to, or an empty string."""
    parsed = ipaddress.ip_address(address.partition("%")[0])
    if isinstance(parsed, ipaddress.IPv6Address) and (parsed.ipv4_mapped or parsed in _NAT64):
        parsed = ipaddress.IPv4Address(int(parsed) & 0xFFFFFFFF)
    if parsed.is_link_local or parsed in _METADATA:
        return f"{address} is a link-local or cloud metadata address, which is never fetched"
    return ""


def origin_of(url: str) -> tuple[str, str] | None:
    """The scheme, and the host with its port if it has one."""
    try:
        parts = parse_url(url)
    except LocationParseError:
        return None
    return (parts.scheme, parts.netloc) if parts.scheme and parts.netloc else None


def redacted(url: str) -> str:
    """A URL fit for logs and status: without the user, password and query, where credentials travel."""
    try:
        parts = parse_url(url)
    except LocationParseError:
        return "(an invalid URL)"
    if not parts.scheme or not parts.host or "@" in (parts.path or ""):
        return f"{parts.scheme}://..." if parts.scheme and parts.host else "(an invalid URL)"
    return f"{parts.scheme}://{parts.netloc}{parts.path or ''}"
