"""Simulated pods. The sandbox has no node, so this writes the status that a kubelet would. Nothing runs."""

import threading
from collections.abc import Callable
from typing import Self

from controller.runtime.queue import WorkQueue
from kube.client import Client, Selection
from kube.errors import Invalid, KubeError, NotFound
from kube.informer import Informer
from kube.objects import Obj, timestamp, utcnow
from kube.resources import PODS

Fate = Callable[[Obj], Obj | None]
"""Gives a pod's status, or None to leave it pending."""


class SimulatedKubelet:
    def __init__(self, client: Client, namespace: str, fate: Fate, start_seconds: float = 0) -> None:
        self._client, self._fate = client, fate
        self._queue = WorkQueue()
        self._pending: Informer[Obj] = Informer(client, [Selection(PODS, namespace)], _if_not_started)
        self._pending.on_change(lambda key, _before, _after: self._queue.add_after(key, start_seconds))
        self._worker = threading.Thread(target=self._work, daemon=True)

    def __enter__(self) -> Self:
        self._pending.start()
        self._worker.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._pending.stop()
        self._queue.close()
        self._worker.join()

    def switch_to(self, fate: Fate) -> None:
        """For pods yet to come, and those that were left pending."""
        self._fate = fate
        for key in self._pending.keys():  # noqa: SIM118
            self._queue.add(key)

    def _work(self) -> None:
        while key := self._queue.take():
            try:
                if (pod := self._pending.get(key)) and (status := self._fate(pod)):
                    changes = {"metadata": {"uid": pod["metadata"]["uid"]}, "status": status}
                    self._client.patch(PODS, key, changes, subresource="status")
            except (NotFound, Invalid):
                pass  # it has been deleted, or replaced by a namesake
            except KubeError:
                self._queue.add_after(key, 0.5)
            finally:
                self._queue.done(key)


def running(pod: Obj) -> Obj:
    return status_of(pod, {"ready": True, "state": {"running": {"startedAt": timestamp(utcnow())}}})


def crash_looping(pod: Obj, exit_code: int = 1, reason: str = "Error") -> Obj:
    ended = {"terminated": {"exitCode": exit_code, "reason": reason, "finishedAt": timestamp(utcnow())}}
    return status_of(pod, {"restartCount": 2, "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": ended})


def status_of(pod: Obj, containers: Obj) -> Obj:
    """Of a pod whose init containers have succeeded, and whose other containers all have these fields."""
    now, done = timestamp(utcnow()), {"ready": True, "state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}

    def statuses(field: str, fields: Obj) -> list[Obj]:
        common = {"imageID": "", "ready": False, "restartCount": 0}
        return [
            {"name": each["name"], "image": each["image"], **common, **fields} for each in pod["spec"].get(field, ())
        ]

    return {
        "phase": "Running",
        "startTime": now,
        "conditions": [{"type": "Ready", "status": str(containers.get("ready", False)), "lastTransitionTime": now}],
        "initContainerStatuses": statuses("initContainers", done),
        "containerStatuses": statuses("containers", containers),
    }


def _if_not_started(pod: Obj) -> Obj | None:
    return None if pod["status"].get("startTime") else pod
