"""The four kubectl verbs, over the cluster's interface."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

import orjson

from controller.installer.klang import data, limits
from controller.installer.klang.host import Cluster, ObjectOutcome, Operation
from controller.installer.klang.limits import Budget
from controller.installer.klang.masking import Masker, is_secret, without_values
from controller.installer.klang.values import CallFailed
from kube.objects import Key, Obj, dig
from kube.resources import Resource

_PATCH_TYPES = {
    "json": "application/json-patch+json",
    "merge": "application/merge-patch+json",
    "strategic": "application/strategic-merge-patch+json",
}
# Types and names multiply, and a variable can hold any text.
_MOST_WORDS, _LONGEST_WORD = 200, 600


class Commands:
    def __init__(
        self, cluster: Cluster, masker: Masker, budget: Budget, record: Callable[[ObjectOutcome], None]
    ) -> None:
        self._cluster, self._masker, self._budget, self._record = cluster, masker, budget, record

    def get(self, words: Sequence[str], namespace: str) -> str:
        targets = self._targets(words)
        items, size = [], 0
        for obj in self._read(targets, namespace):
            self._masker.learn(obj)
            items.append(orjson.dumps(obj).decode())
            limits.check_value_size(size := size + len(items[-1]))
        if len(targets) == 1 and targets[0][1] is not None:
            return items[0]
        return f'{{"apiVersion":"v1","kind":"List","items":[{",".join(items)}]}}'

    def apply(self, objects: Iterable[Obj], namespace: str) -> bool:
        return all([self._apply(obj, namespace) for obj in objects])  # noqa: C419 - a failure must not stop the rest

    def patch(self, words: Sequence[str], namespace: str, kind: str, text: str) -> str:
        content_type = _PATCH_TYPES.get(kind or "strategic", kind)
        match self._targets(words):
            case [(resource, str(name))]:
                key = _key(resource, namespace, name)
            case _:
                raise CallFailed("patch takes exactly one named object")
        with self._recording_failure("PATCH", resource, key):
            if content_type not in _PATCH_TYPES.values():
                raise CallFailed(f"--type must be one of {', '.join(_PATCH_TYPES)}, or its content type")
            match list(data.documents(text, self._budget)):
                case [dict() | list() as body]:
                    patched = self._cluster.patch(resource, key, content_type, body)
                case _:
                    raise CallFailed("-p must give one patch, as JSON or YAML")
        self._masker.learn(patched)
        self._record(ObjectOutcome("PATCH", resource, key, True, "patched"))
        return orjson.dumps(without_values(patched) if is_secret(patched) else patched).decode()

    def delete(self, words: Sequence[str], namespace: str) -> bool:
        targets = self._targets(words)
        named = [(resource, _key(resource, namespace, name)) for resource, name in targets if name is not None]
        if not named:
            raise CallFailed("delete needs the names of objects; a type alone deletes nothing")
        return all([self._delete(*target) for target in named])  # noqa: C419 - a failure must not stop the rest

    def _read(self, targets: Iterable[tuple[Resource, str | None]], namespace: str) -> Iterator[Obj]:
        for resource, name in targets:
            if name is None:
                yield from self._cluster.items(resource, namespace)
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
        with suppress(CallFailed), self._recording_failure("DELETE", resource, key):
            existed = self._cluster.delete(resource, key)
            self._record(ObjectOutcome("DELETE", resource, key, True, "deleted" if existed else "not found"))
            return existed
        return False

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
            raise CallFailed(f"a command takes from 1 to {_MOST_WORDS} types and names")
        if any(len(word) > _LONGEST_WORD or "\n" in word for word in words):
            raise CallFailed("this cannot be a type or a name; if a variable is spelt like the name, quote the name")
        pairs: list[tuple[str, str | None]]
        if any("/" in word for word in words):
            if any(word.count("/") != 1 for word in words):
                raise CallFailed("write either `type name...` or `type/name...`")
            pairs = [(kind, name) for kind, _, name in (word.partition("/") for word in words)]
        else:
            names: Sequence[str | None] = words[1:] or [None]
            pairs = [(kind, name) for kind in dict.fromkeys(words[0].split(",")) for name in names]
        return [(resource, name) for kind, name in pairs for resource in self._cluster.resources_called(kind)]


def _key(resource: Resource, namespace: str, name: str) -> Key:
    return Key(namespace if resource.namespaced else "", name)
