"""How far an agent's rollout has got, for `kubegraft rollout status`."""

import queue
import time
from collections.abc import Generator
from contextlib import suppress
from typing import NamedTuple

from crds.lightrun import AGENT
from crds.rollout import RETRY_ANNOTATION, ROLLED_OUT
from kube.client import Client, Selection
from kube.errors import Forbidden
from kube.informer import Informer
from kube.objects import Key, Obj, annotations_of, is_deleting
from webhook.injection.reasons import Code


class Progress(NamedTuple):
    line: str
    is_done: bool = False
    has_failed: bool = False

    @classmethod
    def of(cls, agent: Obj | None) -> "Progress":
        if agent is None:
            return cls("The agent has been deleted.", is_done=True)
        status = AGENT.read_status(agent)
        condition, retry = status.condition(ROLLED_OUT), annotations_of(agent).get(RETRY_ANNOTATION)
        is_seen = condition and condition.observed_generation == agent["metadata"]["generation"]
        if not (condition and is_seen) or (retry and retry != status.rollout.retry and not is_deleting(agent)):
            return cls("Waiting for the controller to see the change...")
        counts = f"{status.updated} of {status.matched} updated, {status.waiting} waiting, {status.withdrawn} withdrawn"
        if condition.status == "True":
            return cls(f"Rolled out: {condition.message} ({counts}).", is_done=True)
        # After a retry, the condition trails the failures by one write.
        has_failed = condition.reason == Code.HALTED and bool(status.rollout.failures)
        return cls(f"{counts}. {condition.reason}: {condition.message}", has_failed=has_failed)


def follow(client: Client, key: Key, seconds: float) -> Generator[Progress, None, None]:
    """Each change of an agent's progress, for that long."""
    changes: queue.SimpleQueue[Obj | None] = queue.SimpleQueue()
    selection = Selection(AGENT.resource, key.namespace, fields=f"metadata.name={key.name}")
    agents: Informer[Obj] = Informer(client, [selection], lambda obj: obj)
    agents.on_change(lambda _key, _before, after: changes.put(after))
    agents.start()
    deadline = time.monotonic() + seconds
    try:
        while (left := deadline - time.monotonic()) > 0:
            with suppress(queue.Empty):
                yield Progress.of(changes.get(timeout=min(left, 1)))
            if isinstance(agents.error, Forbidden):
                raise agents.error
            if agents.synced.is_set() and agents.get(key) is None:  # before the watch began
                yield Progress.of(None)
    finally:
        agents.stop()
