"""A clock and a store of objects that a test moves by hand, for small tests of our own logic.

What rests on the API server's behaviour is tested against a real one, in tests/integration.
"""

import copy
from dataclasses import dataclass

from kube.errors import Conflict, NotFound
from kube.objects import Key
from kube.reflector import Origin, Reflectors


@dataclass
class FakeClock:
    now: float = 0

    def __call__(self):
        return self.now


class Objects(Reflectors):
    """Stands in for a client and for its watches, which deliver nothing until `catch_up` is called."""

    def __init__(self):
        self.stored, self.reads, self.error = {}, [], None
        self._version, self._stores = 0, []

    def put(self, obj):
        self._version += 1
        stored = self.stored[Key.of(obj)] = copy.deepcopy(obj)
        stored["metadata"]["resourceVersion"] = str(self._version)
        return stored

    def catch_up(self):
        for store in self._stores:
            for key in {*store.keys(), *self.stored}:
                if announce := store.put(self, key, self.stored.get(key), Origin.WATCH):
                    announce()
            store.listed(self)

    def subscribe(self, selection, store):
        self.selection = selection
        self._stores.append(store)

    def unsubscribe(self, selection, store):
        self._stores.remove(store)

    def with_timeout(self, _seconds):
        return self

    def find(self, _resource, key):
        return self._read(key.name, self.stored.get(key))

    def get(self, resource, key):
        if (obj := self.find(resource, key)) is None:
            raise NotFound({})
        return obj

    def pages(self, selection, **_):
        what = "versions" if selection.metadata_only else "list"
        yield {"metadata": {}, "items": self._read(what, list(self.stored.values()))}

    def create(self, _resource, obj):
        return self.put(obj)

    def replace(self, _resource, obj):
        if obj["metadata"]["resourceVersion"] != self.stored[Key.of(obj)]["metadata"]["resourceVersion"]:
            raise Conflict({})
        return self.put(obj)

    def _read(self, what, answer):
        if self.error:
            raise self.error
        self.reads.append(what)
        return copy.deepcopy(answer)
