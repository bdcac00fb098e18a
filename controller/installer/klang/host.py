"""All that a script can reach. A call that fails raises CallFailed; Abort and Cancelled end the run.

Scripts take a failed read to mean that the object is absent, and then generate new passwords. So a
read of the cluster raises CallFailed only if that is so, and Abort if it could not find out.
"""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple, Protocol

from kube.objects import Key, Obj
from kube.resources import Resource

Operation = Literal["APPLY", "PATCH", "DELETE"]


class ObjectOutcome(NamedTuple):
    """What became of one object."""

    operation: Operation
    resource: Resource
    key: Key
    succeeded: bool
    message: str

    def __str__(self) -> str:
        return f"{self.resource.kind} {self.key}: {self.message}"


class Cluster(Protocol):
    def resources_called(self, name: str) -> list[Resource]:
        """The resource that a type such as `deploy` or `jobs.batch` stands for, or all of a category."""

    def resource_of(self, api_version: str, kind: str) -> Resource: ...

    def get(self, resource: Resource, key: Key) -> Obj: ...

    def items(self, resource: Resource, namespace: str, selector: str) -> Iterator[Obj]:
        """Without a namespace, those of all."""

    def apply(self, resource: Resource, obj: Obj) -> str:
        """Returns what happened, in a word."""

    def patch(self, resource: Resource, key: Key, content_type: str, body: Any) -> Obj: ...

    def delete(self, resource: Resource, key: Key) -> bool:
        """Returns whether there was something to delete."""


class Machine(Protocol):
    def download(self, url: str, file: str) -> bytes: ...

    def load(self, file: str) -> bytes: ...

    def shell(self, script: str) -> bytes | None:
        """The output, or None if nothing was run."""


class Listener(Protocol):
    """Is told what a run does, with Secret values masked."""

    def logged(self, line: int, text: str) -> None: ...

    def warned(self, line: int, text: str, in_status: bool, /) -> None:
        """`in_status` is for a statement that has not done what it says, where the log alone is not enough."""

    def stepped(self, name: str) -> None: ...

    def acted(self, action: ObjectOutcome) -> None: ...
