"""Going through the wait entries of one revision, a check at a time.

Each check reads the API server itself, since a cache might still show the world before the upgrade.
Between checks, a watch on whatever is in the way brings the resource back.
"""

import time
from collections.abc import Callable, Sequence
from functools import partial

from controller.armada.helm.manifest import ObjectName
from controller.armada.wait.readiness import WAITABLE, Waitable, enumerated, unless_condition
from crds.armada import CHART
from crds.armada.spec import ChartData, WaitEntry
from crds.outcome import Outcome, Retrying, Stalled, Waiting
from kube.client import Client, Selection
from kube.discovery import Discovery
from kube.errors import Forbidden, NotFound
from kube.informer import Informer
from kube.objects import Key, Obj, dig
from kube.rollout import Rollout
from kube.selectors import matches, to_query

# For what a watch cannot tell: an object that went just before it began, or an account that may not watch.
RECHECK_SECONDS = 15
WAIT_FAILED = "WaitFailed"


class Waiter:
    def __init__(
        self, key: Key, data: ChartData, operator: Client, wake: Callable[[], None], *, timed_out: bool
    ) -> None:
        self._key, self._data, self._operator, self._wake = key, data, operator, wake
        entries = data.wait.resources
        self._entries = [WaitEntry(type="job"), WaitEntry(type="pod")] if entries is None else list(entries)
        self._since, self._timed_out = time.monotonic(), timed_out
        self._watched: Selection | None = None
        self._informer: Informer[str] | None = None

    def check(self, client: Client, objects: Sequence[ObjectName]) -> Outcome | None:
        """None once every entry has passed. A wait that has timed out goes on, so that it can still succeed.

        The outcome is Retrying only where the ServiceAccount may not read the objects.
        """
        while self._entries:
            entry, timeout = self._entries[0], self._data.wait.seconds
            spent = time.monotonic() - self._since - entry.delay
            if spent < 0:
                return Waiting("Progressing", f"pausing {entry.delay} s before the {entry.type} wait", recheck=-spent)
            try:
                unready = self._unready(client, entry, objects)
            except Forbidden as error:
                return Retrying(WAIT_FAILED, f"cannot wait for {entry.type} objects: {error}")
            if unready and (spent >= timeout or self._timed_out):
                message = f"not ready after {timeout} s: {enumerated(unready)}"
                return Stalled(WAIT_FAILED, message, recheck=RECHECK_SECONDS)
            if unready:
                again = min(RECHECK_SECONDS, timeout - spent)
                return Waiting("Progressing", f"waiting for {enumerated(unready)}", recheck=again)
            del self._entries[0]
            self._since = time.monotonic()
            self.close()
        return None

    def close(self) -> None:
        if self._informer:
            self._informer.stop()
        self._informer = self._watched = None

    def _unready(self, client: Client, entry: WaitEntry, objects: Sequence[ObjectName]) -> list[str]:
        if not (waitable := WAITABLE.get(entry.type) or _any_kind(client, entry)):
            return [f"the API {entry.type} (not served)"]
        labels = entry.labels | self._data.wait.labels
        namespace = (self._data.namespace or self._key.namespace) if entry.namespace is None else entry.namespace
        selection = Selection(waitable.resource, namespace, to_query(labels))
        if waitable.resource == CHART.resource and namespace == self._key.namespace:
            client = self._operator  # the usual roles do not cover ArmadaCharts, and these are its neighbours

        def pending(obj: Obj) -> str:
            itself = waitable.resource == CHART.resource and Key.of(obj) == self._key
            return "" if itself else waitable.pending(obj, entry.min_ready)

        # Before the pods are listed: the list is complete only if their controllers had made them by then.
        behind = _behind(client, self._workloads(objects), namespace, labels) if entry.type == "pod" else []
        try:
            matched = client.items(waitable.resource, namespace, labels=selection.labels)
            unready = [self._named(obj, cause) for obj in matched if (cause := pending(obj))]
        except NotFound:
            unready = [f"the API {waitable.resource} (not served)"]
        if unready:
            self._watch(client, selection, pending)
        elif behind:
            key, resource = Key.of(behind[0]), WAITABLE[behind[0]["kind"].lower()].resource
            self._watch(client, Selection(resource, key.namespace, fields=f"metadata.name={key.name}"), _pending_pods)
        return unready or [self._named(workload, _pending_pods(workload)) for workload in behind]

    def _workloads(self, objects: Sequence[ObjectName]) -> list[tuple[str, Key]]:
        return [
            (each.kind, Key(each.namespace or self._key.namespace, each.name))
            for each in objects
            if each.api_version == "apps/v1" and each.kind in ("Deployment", "StatefulSet", "DaemonSet")
        ]

    def _named(self, obj: Obj, cause: str) -> str:
        key = Key.of(obj)
        elsewhere = f" in {key.namespace}" if key.namespace not in ("", self._key.namespace) else ""
        return f"{obj['kind'].lower()}/{key.name}{elsewhere} ({cause})"

    def _watch(self, client: Client, selection: Selection, pending: Callable[[Obj], str]) -> None:
        if self._watched != selection:
            self.close()
            self._watched, self._informer = selection, Informer(client, [selection], pending, optional=True)
            self._informer.on_change(lambda *_: self._wake())
            self._informer.start()


def _any_kind(client: Client, entry: WaitEntry) -> Waitable | None:
    name, _, group = entry.type.partition(".")
    resource = Discovery(client).in_group(group, name)
    return Waitable(resource, partial(unless_condition, entry.condition or "Ready")) if resource else None


def _behind(client: Client, workloads: Sequence[tuple[str, Key]], namespace: str, labels: dict[str, str]) -> list[Obj]:
    """The release's workloads that have yet to make pods which the selector will match."""
    found = (
        client.find(WAITABLE[kind.lower()].resource, key) for kind, key in workloads if namespace in ("", key.namespace)
    )
    return [
        workload
        for workload in filter(None, found)
        if matches({"matchLabels": labels}, dig(workload, "spec", "template", "metadata", "labels") or {})
        and not dig(workload, "spec", "paused")
        and _pending_pods(workload)
    ]


def _pending_pods(workload: Obj) -> str:
    return Rollout.of(workload).pending_pods()
