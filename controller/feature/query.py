"""What a Feature looks for, and which Features an object concerns."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from controller.feature.readiness import CachedObject
from kube.index import Index
from kube.objects import Key
from kube.resources import Resource

# Stands for the label of an empty selector. Every object has it.
_ANY = ""


@dataclass(frozen=True)
class Query:
    resource: Resource
    selector: str
    """As `kube.selectors.to_query` writes it."""
    watchable: bool = True

    @cached_property
    def labels(self) -> list[str]:
        return self.selector.split(",") if self.selector else []

    def selects(self, obj: CachedObject) -> bool:
        return all(label in obj.labels for label in self.labels)


class Readers:
    """The readers of one kind. Not safe for threads.

    An object must have every label of a selector, so it is enough to index a query by one of them.
    """

    def __init__(self) -> None:
        self._by_label = Index()
        self._queries: dict[Key, dict[str, list[Query]]] = {}

    def __len__(self) -> int:
        return len(self._queries)

    def everyone(self) -> list[Key]:
        return list(self._queries)

    def replace(self, reader: Key, queries: Iterable[Query]) -> None:
        self._by_label.remove(reader, self._queries.pop(reader, ()))
        for query in queries:
            # The least used, or a label that a whole catalogue shares would lead to all of it.
            label = min(query.labels, key=lambda each: len(self._by_label[each]), default=_ANY)
            self._by_label.add(reader, [label])
            self._queries.setdefault(reader, {}).setdefault(label, []).append(query)

    def selecting(self, obj: CachedObject) -> set[Key]:
        return {
            reader
            for label in (_ANY, *obj.labels)
            for reader in self._by_label[label]
            if any(query.selects(obj) for query in self._queries[reader][label])
        }
