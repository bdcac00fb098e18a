"""Gathers what one Feature asks about, and arranges for it to be woken when any of that changes."""

from collections.abc import Callable

from controller.feature.apis import Apis
from controller.feature.evaluation import Findings, Releases, WorkloadMatches, release_labels
from controller.feature.query import Query
from controller.feature.readiness import RELEASES, CachedObject
from controller.feature.watches import Watches
from controller.runtime.runtime import Runtime
from crds.feature import ApiCheck, FeatureSpec
from kube.objects import Key
from kube.selectors import to_query

_RELEASES = [ApiCheck(group=each.group, version=each.version, kind=each.kind) for each in RELEASES]


class Finder:
    def __init__(self, runtime: Runtime, wake: Callable[[Key], None]) -> None:
        self._apis = Apis(runtime, wake)
        self._watches = Watches(runtime, wake)

    def find(self, key: Key, spec: FeatureSpec) -> Findings:
        """Raises KubeError, Unreadable or NotSynced in preference to telling half the truth."""
        checks = spec.readiness_checks
        self._apis.follow(key, (*_RELEASES, *checks.resources, *checks.workloads))
        unserved = [check for check in checks.resources if not self._apis.find(check)]
        for_releases = [self._query(check, release_labels(key.name, spec.feature_set)) for check in _RELEASES]
        for_workloads = [self._query(check, check.selector) for check in checks.workloads]
        self._watches.follow(key, filter(None, [*for_releases, *for_workloads]))
        releases = [
            Releases(check.kind, objects)
            for check, objects in zip(_RELEASES, map(self._results, for_releases), strict=True)
            if objects
        ]
        workloads = [
            WorkloadMatches(check, objects or [], served=objects is not None)
            for check, objects in zip(checks.workloads, map(self._results, for_workloads), strict=True)
        ]
        return Findings(releases, unserved, workloads)

    def is_watching_all(self, key: Key) -> bool:
        """Whether every change to what it last asked about will wake it."""
        return self._watches.is_watching_all(key)

    def release(self, key: Key) -> None:
        self._apis.follow(key, ())
        self._watches.follow(key, ())

    def _query(self, check: ApiCheck, labels: dict[str, str]) -> Query | None:
        """None if nothing could match."""
        try:
            selector = to_query(labels)
        except ValueError:  # a Feature's name may be too long for a label, and then no release has it
            return None
        served = self._apis.find(check)
        return Query(served.resource, selector, watchable="watch" in served.verbs) if served else None

    def _results(self, query: Query | None) -> list[CachedObject] | None:
        return self._watches.read(query) if query else None
