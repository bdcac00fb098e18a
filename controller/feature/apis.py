"""Which APIs are served, asked once for all Features and again when that may have changed.

Discovery cannot be watched, but the CRDs and APIServices behind it can. It trails them by an
unknown time, so after a change to a group we ask again and again, at growing intervals.
"""

import math
import threading
import time
from collections.abc import Callable, Iterable

from controller.runtime.runtime import Runtime
from crds.feature import ApiCheck
from kube.client import Selection
from kube.discovery import Discovery, Served
from kube.errors import KubeError
from kube.objects import Key, version_of
from kube.resources import CRDS, Resource

API_SERVICES = Resource("apiregistration.k8s.io", "v1", "APIService", "apiservices", namespaced=False)

# An aggregated API that hangs must not keep a worker from the other Features for long.
TIMEOUT = 5.0
SOONEST = 0.2
# Below the shortest resync, so that a pass on the timer never goes by an answer it has had before.
LONGEST_MEMORY = 20.0


class Apis:
    def __init__(self, runtime: Runtime, wake: Callable[[Key], None]) -> None:
        self._discovery = Discovery(runtime.client.with_timeout(TIMEOUT))
        self._wake = wake
        self._lock = threading.Lock()
        self._groups: dict[Key, set[str]] = {}
        self._changed: dict[str, float] = {}
        self._answers: dict[tuple[str, str], tuple[float, list[Served]]] = {}
        for resource in (CRDS, API_SERVICES):
            selection = Selection(resource, metadata_only=True)
            runtime.informer(selection, version_of).on_change(self._note_change)

    def follow(self, reader: Key, groups: Iterable[str]) -> None:
        """From now on, wake the reader for changes to exactly these groups."""
        with self._lock:
            self._groups[reader] = set(groups)
            if not self._groups[reader]:
                del self._groups[reader]

    def find(self, check: ApiCheck) -> Served | None:
        """Raises KubeError if the server cannot say."""
        now, which = time.monotonic(), (check.group, check.version)
        asked, served = self._answers.get(which, (-math.inf, []))
        changed = self._changed.get(check.group, -math.inf)
        if asked <= changed or now - asked > min((now - changed) / 4, LONGEST_MEMORY):
            try:
                served = self._discovery.group_version(check.api_version, fresh=True)
            except KubeError as error:
                raise KubeError(f"cannot tell what {check.api_version} serves: {error}") from error
            self._answers[which] = now, served
        return next((each for each in served if each.resource.kind == check.kind), None)

    def recheck(self, reader: Key) -> float:
        """The seconds after which the reader should ask again, in case discovery had not caught up."""
        with self._lock:
            latest = max(
                (self._changed.get(group, -math.inf) for group in self._groups.get(reader, ())), default=-math.inf
            )
        return max((time.monotonic() - latest) / 2, SOONEST)

    def _note_change(self, key: Key, _before: str | None, _after: str | None) -> None:
        group = key.name.partition(".")[2]  # after a CRD's plural, or an APIService's version
        with self._lock:
            self._changed[group] = time.monotonic()
            readers = [reader for reader, groups in self._groups.items() if group in groups]
        for reader in readers:
            self._wake(reader)
