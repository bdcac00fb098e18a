"""Which resources the API server serves, and under which names."""

from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import quote

from kube.client import Client
from kube.errors import ApiError, NotFound
from kube.objects import Obj
from kube.resources import Resource


@dataclass(frozen=True, slots=True)
class Served:
    resource: Resource
    names: frozenset[str]
    """Plural, singular, kind and short names, in lower case."""
    categories: frozenset[str]
    verbs: frozenset[str]


class Discovery:
    """Remembers what it has found, and asks again whenever something is not among it."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._known: dict[str, list[Served]] = {}

    def resource(self, api_version: str, kind: str) -> Resource | None:
        """The resource for a manifest's `apiVersion` and `kind`, or None if it is not served."""
        for fresh in (False, True):
            for served in self.group_version(api_version, fresh=fresh):
                if served.resource.kind == kind:
                    return served.resource
        return None

    def serves(self, resource: Resource) -> bool:
        """A refused list does not tell: the API server refuses before it looks whether the kind exists."""
        return any(each.resource.plural == resource.plural for each in self.group_version(resource.api_version))

    def in_group(self, group: str, name: str) -> Resource | None:
        """The resource that has this kind, plural or short name, in the most preferred version that serves it."""
        try:
            versions = self._client.request("GET", f"/apis/{quote(group, safe='')}")["versions"] if group else ()
        except NotFound:
            return None
        for api_version in [version["groupVersion"] for version in versions] if group else ["v1"]:
            for served in self.group_version(api_version, fresh=True):
                if name.lower() in served.names:
                    return served.resource
        return None

    def everything(self) -> Iterator[Served]:
        """All resources in the server's order of preference, the core group first."""
        yield from self.group_version("v1")
        for group in self._client.request("GET", "/apis")["groups"]:
            for version in group["versions"]:
                try:
                    yield from self.group_version(version["groupVersion"])
                except ApiError as error:
                    # One broken aggregated API must not hide the others. These two say nothing about the API.
                    if error.code in (401, 429):
                        raise

    def group_version(self, api_version: str, *, fresh: bool = False) -> list[Served]:
        if not fresh and api_version in self._known:
            return self._known[api_version]
        group, _, version = api_version.rpartition("/")
        try:
            # The parent of any collection in this group version.
            path = Resource(group, version, "", "_").path().removesuffix("/_")
            entries = self._client.request("GET", path).get("resources", ())
        except (NotFound, ValueError):
            self._known.pop(api_version, None)
            return []
        served = [_served(group, version, entry) for entry in entries if "/" not in entry["name"]]
        self._known[api_version] = served
        return served


def _served(group: str, version: str, entry: Obj) -> Served:
    names = {
        entry["name"],
        entry.get("singularName"),
        entry["kind"].lower(),
        *(entry.get("shortNames") or ()),
    }
    return Served(
        Resource(group, version, entry["kind"], entry["name"], entry["namespaced"]),
        frozenset(filter(None, names)),
        frozenset(entry.get("categories") or ()),
        frozenset(entry.get("verbs") or ()),
    )
