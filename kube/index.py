"""Finding the keys of a cache by terms."""

from collections.abc import Collection, Hashable, Iterable

from kube.objects import Key

# Most terms lead to a key or two, and a tuple of those takes a quarter of the memory of a set.
_FEW = 8


class Index:
    """Not safe for threads: its cache holds the lock."""

    def __init__(self) -> None:
        self._keys: dict[Hashable, tuple[Key, ...] | set[Key]] = {}

    def __getitem__(self, term: Hashable) -> Collection[Key]:
        return self._keys.get(term, ())

    def add(self, key: Key, terms: Iterable[Hashable]) -> None:
        for term in terms:
            keys = self._keys.get(term, ())
            if isinstance(keys, set):
                keys.add(key)
            elif key not in keys:
                self._keys[term] = (*keys, key) if len(keys) < _FEW else {*keys, key}

    def remove(self, key: Key, terms: Iterable[Hashable]) -> None:
        for term in terms:
            keys = self._keys.get(term, ())
            if isinstance(keys, set):
                keys.discard(key)
            else:
                keys = self._keys[term] = tuple(each for each in keys if each != key)
            if not keys:
                del self._keys[term]
