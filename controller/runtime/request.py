"""One resource during one pass: what was read, and the status being drafted for it."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Generic

from controller.runtime import events
from crds.definition import Definition, Spec
from kube.client import Client, Patch
from kube.objects import Key, Obj, timestamp, utcnow

# The schema allows 32768. Nobody reads that much, and the whole object must fit etcd.
MAX_CONDITION_MESSAGE = 4096


class Request(Generic[Spec]):
    def __init__(self, obj: Obj, definition: Definition[Spec], client: Client, on_write: Callable[[Obj], None]) -> None:
        self.obj = obj
        """As the pass found it. Shared with the cache, so never modified."""
        self.key = Key.of(obj)
        self.generation: int = obj["metadata"].get("generation", 0)
        self.status: Obj = copy.deepcopy(obj.get("status") or {})
        """The draft. Edit it freely: it is written when the pass ends, and only if it differs."""
        self.announced: set[str] = set()
        self._definition, self._client, self._on_write = definition, client, on_write
        self._latest = obj
        self._saved: Obj = obj.get("status") or {}

    @cached_property
    def spec(self) -> Spec:
        """Known to be valid in `reconcile`. Elsewhere this may raise pydantic's ValidationError."""
        return self._definition.parse(self.obj)

    def set_condition(self, kind: str, status: str, code: str, message: str = "") -> bool:
        """Returns whether the status or reason is new. The transition time moves only with the status."""
        conditions: list[Obj] = self.status.setdefault("conditions", [])
        if (condition := next((each for each in conditions if each.get("type") == kind), None)) is None:
            conditions.append(condition := {"type": kind})
        changed = (condition.get("status"), condition.get("reason")) != (status, code)
        if condition.get("status") != status:
            condition["lastTransitionTime"] = timestamp(utcnow())
        condition.update(
            status=status,
            reason=code,
            message=events.shorten(message, MAX_CONDITION_MESSAGE),
            observedGeneration=self.generation,
        )
        return changed

    def save_status(self) -> None:
        """Write the draft now, for others to see before the pass goes on.

        Only the leader writes status, so no resource version is needed, and an edit to the spec
        meanwhile loses nothing. The UID keeps it off a namesake.
        """
        if self.status == self._saved:
            return
        operations = [
            {"op": "test", "path": "/metadata/uid", "value": self.obj["metadata"]["uid"]},
            {"op": "add", "path": "/status", "value": self.status},
        ]
        subresource = "status" if "status" in self._definition.subresources else ""
        self._wrote(self._client.patch(self._definition.resource, self.key, operations, Patch.JSON, subresource))
        self._saved = copy.deepcopy(self.status)

    def patch(self, changes: Obj) -> Obj:
        """Merge-patch the resource itself. Raises Conflict if someone else has changed it."""
        version = {"resourceVersion": self._latest["metadata"]["resourceVersion"]}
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
