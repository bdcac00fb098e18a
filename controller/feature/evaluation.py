"""From what was found to a Feature's status.

A note keeps upstream's wording, which user interfaces show. The reason beside it names the object.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple

from controller.feature.readiness import CachedObject
from controller.feature.relations import Find
from crds.definition import StatusType
from crds.feature import ApiCheck, FeatureSpec, FeatureStatus, WorkloadCheck
from kube.objects import Reason
from kube.selectors import to_query

NOT_ENABLED = "NotEnabled"


@dataclass(frozen=True)
class WorkloadMatches:
    check: WorkloadCheck
    objects: Sequence[CachedObject]
    served: bool = True

    @property
    def absence(self) -> str:
        if not self.served:
            return _unserved(self.check)
        labels = to_query(self.check.selector)
        return f"no {self.check.kind} has the labels {labels}" if labels else f"there is no {self.check.kind}"

    @property
    def problem(self) -> str:
        return _first_problem(self.check.kind, self.objects) if self.objects else self.absence


class Releases(NamedTuple):
    """Those of one kind, of which there is at least one."""

    kind: str
    objects: Sequence[CachedObject]


@dataclass(frozen=True)
class Findings:
    releases: Sequence[Releases]
    unserved: Sequence[ApiCheck]
    workloads: Sequence[WorkloadMatches]


class Evaluation(NamedTuple, Generic[StatusType]):
    status: StatusType
    """Without conditions."""
    reason: Reason


class _Fault(NamedTuple):
    code: str
    note: str
    message: str


def release_labels(name: str, feature_set: str) -> dict[str, str]:
    return {"app.kubernetes.io/component": name, "app.kubernetes.io/part-of": feature_set}


def evaluate(name: str, spec: FeatureSpec, findings: Findings, find: Find) -> Evaluation[FeatureStatus]:
    """A Feature is managed if it has a release. Without one, it is enabled only if all that it checks is there."""
    groups = _alternatives(findings.workloads)
    missing, unserved = list(_missing(groups)), list(_unregistered(findings.unserved))
    if findings.releases:
        faults = [*_unmet(spec, find), *missing, *_unreleased(findings.releases), *_unready(groups), *unserved]
        first = findings.releases[0]
        success = f"{first.kind} {first.objects[0].key} is ready, and every check passes"
        return _enabled(faults, success, managed=True)

    # These two messages leave ArmadaCharts out, so that an upgrade rewrites no status. `explain` names both kinds.
    absent, has_checks = [*unserved, *missing], bool(groups or spec.readiness_checks.resources)
    if has_checks and not absent:
        return _enabled(list(_unready(groups)), "every check passes; it has no HelmRelease", managed=False)
    labels = ",".join(map("=".join, release_labels(name, spec.feature_set).items()))
    cause = absent[0].message if absent else "spec.readinessChecks is empty"
    reason = Reason(NOT_ENABLED, f"{cause}, and no HelmRelease has the labels {labels}")
    return Evaluation(FeatureStatus(enabled=False), reason)


def _enabled(faults: Sequence[_Fault], success: str, *, managed: bool) -> Evaluation[FeatureStatus]:
    status = FeatureStatus(enabled=True, managed=managed, ready=not faults, note=faults[0].note if faults else "")
    return Evaluation(status, Reason(faults[0].code, faults[0].message) if faults else Reason("Ready", success))


def _alternatives(workloads: Sequence[WorkloadMatches]) -> list[list[WorkloadMatches]]:
    """Groups of which one member must pass, in the spec's order. A mandatory check is a group of one."""
    groups: dict[str | int, list[WorkloadMatches]] = {}
    for position, workload in enumerate(workloads):
        groups.setdefault(workload.check.optional or position, []).append(workload)
    return list(groups.values())


def _unmet(spec: FeatureSpec, find: Find) -> Iterator[_Fault]:
    for name in spec.requirements.features:
        feature = find(name)
        if feature is None or not feature.enabled:
            code, state = (
                ("DependencyNotEnabled", "is not enabled") if feature else ("DependencyMissing", "does not exist")
            )
            note = f'Dependency not satisfied. Feature "{name}" {state}.'
            yield _Fault(code, note, f"it requires Feature {name}, which {state}")


def _missing(groups: list[list[WorkloadMatches]]) -> Iterator[_Fault]:
    for group in groups:
        if not any(workload.objects for workload in group):
            yield _Fault("WorkloadMissing", "Required workload does not exist", _problems(group))


def _unready(groups: list[list[WorkloadMatches]]) -> Iterator[_Fault]:
    for group in groups:
        if all(workload.problem for workload in group):
            found = [workload for workload in group if workload.objects]
            yield _Fault("WorkloadNotReady", "Required workload is not ready", _problems(found or group))


def _unreleased(releases: Sequence[Releases]) -> Iterator[_Fault]:
    for kind, objects in releases:
        if problem := _first_problem(kind, objects):
            yield _Fault("ReleaseNotReady", f"Respective {kind} is not ready", problem)


def _unregistered(checks: Sequence[ApiCheck]) -> Iterator[_Fault]:
    for check in checks:
        note = f'Required resource "{check.group}/{check.version}, Kind={check.kind}" is not registered.'
        yield _Fault("ApiNotServed", note, _unserved(check))


def _unserved(check: ApiCheck) -> str:
    return f"the cluster does not serve {check.kind} in {check.api_version}"


def _problems(group: list[WorkloadMatches]) -> str:
    problems = "; ".join(workload.problem for workload in group)
    return f"no alternative of {name!r} passes: {problems}" if (name := group[0].check.optional) else problems


def _first_problem(kind: str, objects: Sequence[CachedObject]) -> str:
    unready = [each for each in objects if each.problem]
    if not unready:
        return ""
    others = f" (and {len(unready) - 1} more not ready)" if unready[1:] else ""
    return f"{kind} {unready[0].key} {unready[0].problem}{others}"
