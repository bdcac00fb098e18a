"""The four kubectl verbs, over the cluster's interface."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import orjson

from controller.installer.klang import limits, objects
from controller.installer.klang.host import Cluster, ObjectOutcome, Operation
from controller.installer.klang.limits import Abort, Budget
from controller.installer.klang.masking import Masker, is_secret, without_values
from controller.installer.klang.memory import joined_size, parsed_size
from controller.installer.klang.offloading import compute
from controller.installer.klang.syntax import may_be_word
from controller.installer.klang.values import BadArguments, CallFailed
from kube.objects import Key, Obj, dig
from kube.resources import Resource

_PATCH_TYPES = {
    "json": "application/json-patch+json",
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
}
# Types and names multiply, and a variable can hold any text.
_MOST_WORDS = 200


class Verbs:
    def __init__(
        self, cluster: Cluster, masker: Masker, budget: Budget, acted: Callable[[ObjectOutcome], None]
    ) -> None:
        self._cluster, self._masker, self._budget, self._acted = cluster, masker, budget, acted
        self._memory = budget.memory

    def get(self, words: Sequence[str], namespace: str, selector: str) -> str:
        """Without a namespace, it lists all."""
        targets = self._targets(words)
        if (selector or not namespace) and any(name is not None for _, name in targets):
            raise Abort("-l and -A go with a type alone, as in kubectl get pods -A")
        parts: list[str] = []
        length = kept = 0
        try:
            for obj in self._read(targets, namespace, selector):
                with self._budget.cpu.turn():
                    self._masker.learn(obj)
                    parts += [",", json := orjson.dumps(obj).decode()]
                limits.check_value_size(length := length + len(json))
                kept += sys.getsizeof(json)
                self._memory.keep(sys.getsizeof(json))
            parts = parts[1:]
            if len(targets) != 1 or targets[0][1] is None:
                parts = ['{"apiVersion":"v1","kind":"List","items":[', *parts, "]}"]
            self._memory.borrow(joined_size(parts))
            return "".join(parts)
        finally:
            self._memory.keep(-kept)

    def apply(self, encoded: Iterable[bytes], namespace: str) -> bool:
        worked = True
        for json in encoded:
            with self._memory.scope():
                worked &= self._apply(self._parsed(json), namespace)
        return worked

    def patch(self, words: Sequence[str], namespace: str, kind: str, text: str) -> str:
        content_type = _PATCH_TYPES.get(kind or "strategic", kind)
        match self._targets(words):
            case [(resource, str(name))]:
                key = _key(resource, namespace, name)
            case _:
                raise BadArguments("patch takes exactly one named object")
        with self._recording_failure("PATCH", resource, key):
            if content_type not in _PATCH_TYPES.values():
                raise CallFailed(f"--type must be one of {', '.join(_PATCH_TYPES)}, or its content type")
            body = self._parsed(compute(self._budget, objects.encoded_patch, text))
            patched = self._cluster.patch(resource, key, content_type, body)
        self._masker.learn(patched)
        self._record(ObjectOutcome("PATCH", resource, key, True, "patched"))
        return orjson.dumps(without_values(patched) if is_secret(patched) else patched).decode()

    def delete(self, words: Sequence[str], namespace: str) -> bool:
        targets = self._targets(words)
        named = [(resource, _key(resource, namespace, name)) for resource, name in targets if name is not None]
        if not named:
            raise BadArguments("delete needs the names of objects; a type alone deletes nothing")
        return all([self._delete(*target) for target in named])  # noqa: C419 - a failure must not stop the rest

    def _parsed(self, json: bytes) -> Any:
        # The rest is for its record in an annotation, and for the request.
        self._memory.borrow(parsed_size(json) + 4 * len(json))
        with self._budget.cpu.turn():
            return orjson.loads(json)

    def _read(self, targets: Iterable[tuple[Resource, str | None]], namespace: str, selector: str) -> Iterator[Obj]:
        for resource, name in targets:
            with self._memory.scope():
                if name is None:
                    yield from self._cluster.items(resource, namespace, selector)
                else:
                    yield self._cluster.get(resource, _key(resource, namespace, name))

    def _apply(self, obj: Obj, namespace: str) -> bool:
        self._masker.learn(obj)
        name = dig(obj, "metadata", "name")
        key = Key(str(dig(obj, "metadata", "namespace") or namespace), str(name or ""))
        group, _, version = obj["apiVersion"].rpartition("/")
        with suppress(CallFailed):
            with self._recording_failure("APPLY", Resource(group, version, obj["kind"], ""), key):
                resource = self._cluster.resource_of(obj["apiVersion"], obj["kind"])
            key = _key(resource, *key)
            with self._recording_failure("APPLY", resource, key):
                if not (name and isinstance(name, str)):
                    raise CallFailed("metadata.name must be given, as text")
                metadata = {field: value for field, value in obj["metadata"].items() if field != "namespace"}
                if resource.namespaced:
                    metadata["namespace"] = key.namespace
                outcome = self._cluster.apply(resource, obj | {"metadata": metadata})
            self._record(ObjectOutcome("APPLY", resource, key, True, outcome))
            return True
        return False

    def _delete(self, resource: Resource, key: Key) -> bool:
        with self._memory.scope(), suppress(CallFailed), self._recording_failure("DELETE", resource, key):
            existed = self._cluster.delete(resource, key)
            self._record(ObjectOutcome("DELETE", resource, key, True, "deleted" if existed else "not found"))
            return existed
        return False

    def _record(self, outcome: ObjectOutcome) -> None:
        self._acted(outcome)
        self._budget.step()

    @contextmanager
    def _recording_failure(self, operation: Operation, resource: Resource, key: Key) -> Iterator[None]:
        try:
            yield
        except CallFailed as failure:
            self._record(ObjectOutcome(operation, resource, key, False, str(failure)))
            raise

    def _targets(self, words: Sequence[str]) -> list[tuple[Resource, str | None]]:
        """Each resource with an object's name, or with None for all its objects."""
        if not 0 < len(words) <= _MOST_WORDS:
            raise BadArguments(f"a command takes from 1 to {_MOST_WORDS} types and names")
        if not all(map(may_be_word, words)):
            raise BadArguments("this cannot be a type or a name")
        pairs: list[tuple[str, str | None]]
        if any("/" in word for word in words):
            if any(word.count("/") != 1 for word in words):
                raise BadArguments("write either `type name...` or `type/name...`")
            pairs = [(kind, name) for kind, _, name in (word.partition("/") for word in words)]
        else:
            names: Sequence[str | None] = words[1:] or [None]
            pairs = [(kind, name) for kind in dict.fromkeys(words[0].split(",")) for name in names]
        return [(resource, name) for kind, name in pairs for resource in self._cluster.resources_called(kind)]


def _key(resource: Resource, namespace: str, name: str) -> Key:
    return Key(namespace if resource.namespaced else "", name)
