"""Watching one object from the command line."""

import math
import queue
import time
from collections.abc import Generator
from contextlib import suppress
from datetime import timedelta

from kube.client import Client, Selection
from kube.errors import Forbidden
from kube.informer import Informer
from kube.objects import Key, Obj
from kube.resources import Resource


def follow(
    client: Client, resource: Resource, key: Key, timeout: timedelta | None
) -> Generator[Obj | None, None, None]:
    """The object after each change, or None once it is gone, until the time is up."""
    changes: queue.SimpleQueue[Obj | None] = queue.SimpleQueue()
    selection = Selection(resource, key.namespace, fields=f"metadata.name={key.name}")
    cache: Informer[Obj] = Informer(client, [selection], lambda obj: obj)
    cache.on_change(lambda _key, _before, after: changes.put(after))
    cache.start()
    deadline = time.monotonic() + (timeout.total_seconds() if timeout else math.inf)
    try:
        while (left := deadline - time.monotonic()) > 0:
            with suppress(queue.Empty):
                yield changes.get(timeout=min(left, 1))
            if isinstance(cache.error, Forbidden):
                raise cache.error
            if cache.synced.is_set() and cache.get(key) is None:  # before the watch began
                yield None
    finally:
        cache.stop()
