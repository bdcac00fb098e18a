"""What `kubegraft cleanup` does for one kind. For most, that is only to release their finalizers."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from kube.client import Client
from kube.discovery import Discovery
from kube.errors import Forbidden, NotFound
from kube.objects import Key, Obj
from kube.resources import Resource

# The field manager of our own rare direct writes to users' objects.
RESTORER = "kubegraft-restore"


@dataclass(frozen=True)
class CleanupStep:
    action: str
    name: str
    """The kind and key of the object."""
    perform: Callable[[], object]


class Cleanup:
    def __init__(
        self, client: Client, finalizers: Mapping[Resource, str], namespaces: Sequence[str], *, unmarked: bool
    ) -> None:
        self.client, self.unmarked = client.writing_as(RESTORER), unmarked
        self._finalizers, self._namespaces = finalizers, namespaces

    def restorations(self) -> Iterator[CleanupStep]:
        """What has to be undone before any finalizer goes."""
        return iter(())

    def still_needed(self) -> dict[tuple[Resource, Key], str]:
        """Resources that keep their finalizer, each with a sentence that says why."""
        return {}

    def deletions(self, needed: Container[tuple[Resource, Key]]) -> Iterator[CleanupStep]:
        """Of objects that the kind has made, but for those that are still needed. They come before the finalizers."""
        return iter(())

    def releases(self) -> Iterator[CleanupStep]:
        needed = self.still_needed()
        yield from self.deletions(needed)
        for resource, finalizer in self._finalizers.items():
            for obj in self.all_of(resource):
                key = Key.of(obj)
                if finalizer in (obj["metadata"].get("finalizers") or ()) and (resource, key) not in needed:
                    release = partial(self._release, resource, key, finalizer)
                    yield CleanupStep("release the finalizer of", f"{resource.kind} {key}", release)

    def all_of(self, resource: Resource) -> Iterator[Obj]:
        namespaces = self._namespaces if resource.namespaced and self._namespaces else [""]
        for namespace in namespaces:
            try:
                yield from self.client.items(resource, namespace)
            except NotFound:
                return  # its CRD is not installed
            except Forbidden:
                if Discovery(self.client).serves(resource):
                    raise
                return

    def _release(self, resource: Resource, key: Key, finalizer: str) -> None:
        metadata = self.client.get(resource, key)["metadata"]
        others = [each for each in metadata.get("finalizers") or () if each != finalizer]
        changes = {"finalizers": others or None, "resourceVersion": metadata["resourceVersion"]}
        self.client.patch(resource, key, {"metadata": changes})
