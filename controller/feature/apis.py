"""Which APIs are served, asked once for all Features and again when that may have changed.

Discovery cannot be watched, but the CRDs and APIServices behind it can. It trails them by an
unknown time, so after a change to a group we ask again and again, at growing intervals. That is
done by a loop of its own, whose keys are a group and a version. A Feature is woken only when an
answer differs.
"""

import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from controller.feature.health import PATIENCE_SECONDS, NotSynced, Outage
from controller.runtime.loop import attempt
from controller.runtime.runtime import Runtime
from crds.feature import ApiCheck
from crds.outcome import Outcome, Ready, Retrying
from kube.client import Selection
from kube.discovery import Discovery, Served
from kube.errors import KubeError
from kube.objects import Key, version_of
from kube.resources import CRDS, Resource

API_SERVICES = Resource("apiregistration.k8s.io", "v1", "APIService", "apiservices", namespaced=False)

# An aggregated API that hangs must not keep a worker from the other APIs for long.
TIMEOUT = 5.0
SOONEST = 0.2
# An aggregated API, or an upgraded API server, can serve other kinds with no change to any object.
LATEST = 120.0
LONGEST_RETRY = 10.0


@dataclass(frozen=True)
class _Failure:
    message: str = field(compare=False)
    """Other words are no news: a Feature that cannot find out tries again by itself."""


@dataclass
class _GroupVersion:
    name: str
    readers: set[Key] = field(default_factory=set)
    answer: dict[str, Served] | _Failure | None = None
    """By kind. None until the first attempt has ended."""
    outage: Outage = field(default_factory=Outage)


class Apis:
    def __init__(self, runtime: Runtime, wake: Callable[[Key], None]) -> None:
        self._client, self._wake = runtime.client.with_timeout(TIMEOUT), wake
        self._lock = threading.Lock()
        self._followed: dict[Key, set[Key]] = {}
        self._apis: dict[Key, _GroupVersion] = {}
        self._changed: dict[str, float] = {}
        self._queue = runtime.loop("FeatureDiscovery", self._refresh, workers=2, longest_retry=LONGEST_RETRY).queue
        for resource in (CRDS, API_SERVICES):
            selection = Selection(resource, metadata_only=True)
            runtime.informer(selection, version_of).on_change(self._note_change)

    def follow(self, reader: Key, checks: Iterable[ApiCheck]) -> None:
        """From now on, wake the reader for changes to exactly the groups and versions of these checks."""
        wanted = {_key_of(check): check.api_version for check in checks}
        with self._lock:
            for key in self._followed.pop(reader, set()) - wanted.keys():
                self._apis[key].readers.remove(reader)
                if not self._apis[key].readers:
                    del self._apis[key]
            for key, name in wanted.items():
                if key not in self._apis:
                    self._apis[key] = _GroupVersion(name)
                    self._queue.add(key)
                self._apis[key].readers.add(reader)
            if wanted:
                self._followed[reader] = set(wanted)

    def find(self, check: ApiCheck) -> Served | None:
        """For a check that is being followed. Raises NotSynced, or KubeError if the server cannot say."""
        answer = self._apis[_key_of(check)].answer
        if answer is None:
            raise NotSynced
        if isinstance(answer, _Failure):
            raise KubeError(f"cannot tell what {check.api_version} serves: {answer.message}")
        return answer.get(check.kind)

    def _refresh(self, key: Key) -> Outcome:
        if (api := self._apis.get(key)) is None:
            return Ready("Unused")
        outcome = attempt(lambda: self._ask(api, group=key.namespace))
        if isinstance(outcome, Retrying):
            has_lasted = api.outage.note_failure()
            # Just after a change, the old answer is in doubt and the failure is probably the new state.
            is_in_doubt = self._since_change(key.namespace) < PATIENCE_SECONDS
            if has_lasted or is_in_doubt or not isinstance(api.answer, dict):
                self._tell(api, _Failure(outcome.message))
        return outcome

    def _ask(self, api: _GroupVersion, group: str) -> Outcome:
        served = Discovery(self._client).group_version(api.name)
        api.outage.end()
        # Where two resources have the same kind, the first counts.
        self._tell(api, {each.resource.kind: each for each in reversed(served)})
        return Ready("Answered", recheck=min(max(self._since_change(group) / 2, SOONEST), LATEST))

    def _tell(self, api: _GroupVersion, answer: dict[str, Served] | _Failure) -> None:
        with self._lock:
            before, api.answer = api.answer, answer
            if answer != before:
                for reader in api.readers:
                    self._wake(reader)

    def _since_change(self, group: str) -> float:
        return time.monotonic() - self._changed.get(group, -math.inf)

    def _note_change(self, changed: Key, _before: str | None, _after: str | None) -> None:
        group = changed.name.partition(".")[2]  # after a CRD's plural, or an APIService's version
        with self._lock:
            self._changed[group] = time.monotonic()
            for key in self._apis:
                if key.namespace == group:
                    # Not at once, so that a chart's many CRDs are asked about together.
                    self._queue.add_after(key, SOONEST)


def _key_of(check: ApiCheck) -> Key:
    return Key(check.group, check.version)
