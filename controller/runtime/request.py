"""One resource during one pass: what was read, and the status being drafted for it."""

from collections.abc import Callable
from functools import cached_property
from typing import Generic

from controller.runtime import events
from crds.definition import Definition, Spec, StatusType
from crds.outcome import Outcome
from kube.client import Client, Patch
from kube.objects import Key, Obj, is_deleting, version_of


class Request(Generic[Spec, StatusType]):
    def __init__(
        self, obj: Obj, definition: Definition[Spec, StatusType], client: Client, on_write: Callable[[Obj], None]
    ) -> None:
        self.obj = obj
        """As the pass found it. Shared with the cache, so never modified."""
        self.key = Key.of(obj)
        self.uid: str = obj["metadata"]["uid"]
        self.generation: int = obj["metadata"].get("generation", 0)
        self.status = definition.read_status(obj)
        """The draft. Edit it freely: it is written when the pass ends, and only if it differs."""
        self.announced: set[str] = set()
        """The reasons of the Events that this pass has recorded."""
        self._definition, self._client, self._on_write = definition, client, on_write
        self._latest = obj
        self._saved = self.status.as_stored()

    @cached_property
    def spec(self) -> Spec:
        """Known to be valid in `reconcile`. Elsewhere this may raise pydantic's ValidationError."""
        return self._definition.parse(self.obj)

    @cached_property
    def old_status(self) -> StatusType:
        """As the pass found it."""
        return self._definition.read_status(self.obj)

    def report(self, outcome: Outcome) -> None:
        """Put an outcome into the draft."""
        self.status.report(outcome, self.generation, deleting=is_deleting(self.obj))

    def save_status(self) -> None:
        """Write the draft now, for others to see before the pass goes on.

        Only the leader writes status, so no resource version is needed, and an edit to the spec
        meanwhile loses nothing. The UID keeps it off a namesake.
        """
        if (draft := self.status.as_stored()) == self._saved:
            return
        operations: list[Obj] = [
            {"op": "test", "path": "/metadata/uid", "value": self.uid},
            {"op": "add", "path": "/status", "value": draft},
        ]
        subresource = "status" if "status" in self._definition.subresources else ""
        self._wrote(self._client.patch(self._definition.resource, self.key, operations, Patch.JSON, subresource))
        self._saved = draft

    def patch(self, changes: Obj) -> Obj:
        """Merge-patch the resource itself. Raises Conflict if someone else has changed it."""
        version = {"resourceVersion": version_of(self._latest)}
        body = {**changes, "metadata": changes.get("metadata", {}) | version}
        return self._wrote(self._client.patch(self._definition.resource, self.key, body))

    def set_finalizer(self, name: str, *, present: bool) -> None:
        finalizers = self._latest["metadata"].get("finalizers") or []
        if (name in finalizers) != present:
            wanted = [*finalizers, name] if present else [each for each in finalizers if each != name]
            self.patch({"metadata": {"finalizers": wanted or None}})

    def event(self, code: str, message: str, *, warning: bool = False) -> None:
        self.announced.add(code)
        events.record(self._client, self.obj, code, message, warning=warning)

    def _wrote(self, obj: Obj) -> Obj:
        self._latest = obj
        self._on_write(obj)
        return obj
