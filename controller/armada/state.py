"""Naming the state of a release, without I/O. `machine` says what follows from each."""

from dataclasses import dataclass
from enum import Enum, auto

from controller.armada.helm import storage
from controller.armada.helm.storage import Release, Revision
from controller.armada.source.chart import Chart


class ReleaseState(Enum):
    ABSENT = auto()
    LOCKED = auto()
    """Someone else's helm may still be at work."""
    ABANDONED = auto()
    """Pending, and nobody will finish it."""
    HALF_UNINSTALLED = auto()
    NEEDS_ROLLBACK = auto()
    """Our upgrade has failed, and `rollback_on_failure` is set."""
    ROLLED_BACK = auto()
    """That has been done, and the same upgrade is not tried again."""
    OUTDATED = auto()
    """Failed, different, or not known to be the same."""
    UNMANAGED = auto()
    """As desired, but its labels do not say so yet."""
    BEHIND = auto()
    """As desired, but the objects that a failed install has left may still show its mistake."""
    IN_SYNC = auto()


@dataclass(frozen=True)
class Desired:
    occasion: str
    """The generation, and the request to reconcile if there has been one."""
    source: str
    values: str
    chart: Chart | None
    """None while the source has not been fetched."""
    timeout: float
    """Seconds of silence after which another's operation counts as dead."""
    source_was_deployed: bool = False
    """Whether status says that this very source was deployed, as upstream's operator leaves it."""

    def labels(self, revision: int) -> dict[str, str]:
        assert self.chart
        return {
            storage.REVISION: str(revision),
            storage.CHART: self.chart.digest,
            storage.VALUES: self.values,
            storage.SOURCE: self.source,
        }


def state_of(release: Release | None, desired: Desired, now: float) -> ReleaseState:
    """Asked only while no helm of ours runs for this release, so an unfinished operation of ours is dead."""
    if release is None or release.status == "uninstalled":
        return ReleaseState.ABSENT
    newest, failed = release.newest, marked_for_rollback(release)
    stale = now - newest.touched > desired.timeout
    if release.status == "uninstalling":
        ours = newest.labels.get(storage.UNINSTALL) == str(newest.number)
        return ReleaseState.HALF_UNINSTALLED if ours or stale else ReleaseState.LOCKED
    if release.status.startswith("pending-"):
        ours = newest.ours or (release.status == "pending-rollback" and failed is not None)
        return ReleaseState.ABANDONED if ours or stale else ReleaseState.LOCKED
    deployed = release.status == "deployed"
    if deployed and (same := _state_if_same(release, desired)):
        return same
    if failed and _is_attempt(failed, desired) and last_good(release):
        return ReleaseState.ROLLED_BACK if deployed else ReleaseState.NEEDS_ROLLBACK
    return ReleaseState.OUTDATED


def marked_for_rollback(release: Release) -> Revision | None:
    """Our latest revision, if it failed and was marked to be undone."""
    ours = next((revision for revision in reversed(release.history) if revision.ours), None)
    return ours if ours and ours.labels.get(storage.ROLLBACK, "").startswith(f"{ours.number}.") else None


def last_good(release: Release) -> Revision | None:
    return next((revision for revision in reversed(release.history) if revision.status == "deployed"), None)


def _is_attempt(revision: Revision, desired: Desired) -> bool:
    labels = revision.labels
    return (
        labels[storage.ROLLBACK] == f"{revision.number}.{desired.occasion}"
        and labels.get(storage.VALUES) == desired.values
        and (desired.chart is None or labels.get(storage.CHART) == desired.chart.digest)
    )


def _state_if_same(release: Release, desired: Desired) -> ReleaseState | None:
    labels, stored, chart = release.newest.labels, release.contents, desired.chart
    if release.newest.ours:
        same_source = labels.get(storage.SOURCE) == desired.source
        same_chart = labels.get(storage.CHART) == chart.digest if chart else same_source
        if not same_chart or labels.get(storage.VALUES) != desired.values:
            return None
        if labels.get(storage.CATCH_UP) == "due":
            return ReleaseState.BEHIND
        return ReleaseState.IN_SYNC if same_source else ReleaseState.UNMANAGED
    if stored.values != desired.values:
        return None
    if chart is None:
        return ReleaseState.IN_SYNC if desired.source_was_deployed and storage.REVISION not in labels else None
    if chart.subcharts:
        # Helm stores no subcharts, and mixes their defaults into the chart's. An inherited label may know more.
        same = chart.defaults.items() <= stored.defaults.items() and labels.get(storage.CHART) in (None, chart.digest)
    else:
        same = chart.defaults == stored.defaults
    return ReleaseState.UNMANAGED if same and chart.outline == stored.outline else None
