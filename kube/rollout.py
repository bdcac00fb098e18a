"""How far a Deployment, StatefulSet or DaemonSet has got with its pods. Each kind counts them under other names.

A CronJob reads as a workload that wants no pods.
"""

from collections.abc import Callable
from dataclasses import dataclass

from kube.objects import Obj, Reason, condition_of, dig

NOT_OBSERVED = "its controller has not seen the change"
DEADLINE_EXCEEDED = "ProgressDeadlineExceeded"


@dataclass(frozen=True, slots=True)
class Rollout:
    kind: str
    observed: bool
    """Whether the numbers below are about the current spec."""
    desired: int
    existing: int
    updated: int
    ready: int
    available: int
    partition: int
    """How many pods the strategy leaves on the old template."""
    on_delete: bool
    paused: bool
    surges: bool
    """Whether its strategy starts a new pod before it stops an old one."""
    between_revisions: bool
    update_revision: str | None
    recreates_old_pods: bool
    """A StatefulSet that names RollingUpdate but no partition replaces a lost pod from the template that it had."""
    refused: Reason | None
    """Why pods cannot be created."""
    stalled: Reason | None
    """Why the Deployment's controller has given up."""

    @classmethod
    def of(cls, workload: Obj) -> "Rollout":
        status, strategy = workload.get("status") or {}, dig(workload, "spec", "updateStrategy")
        if workload["kind"] == "DaemonSet":
            desired = status.get("desiredNumberScheduled", 0)
            counters = "currentNumberScheduled", "updatedNumberScheduled", "numberReady", "numberAvailable"
        else:
            desired = workload["spec"].get("replicas", 0 if workload["kind"] == "CronJob" else 1)
            counters = "replicas", "updatedReplicas", "readyReplicas", "availableReplicas"
        existing, updated, ready, available = (status.get(name) or 0 for name in counters)
        return cls(
            kind=workload["kind"],
            observed=status.get("observedGeneration", 0) >= workload["metadata"].get("generation", 1),
            desired=desired,
            existing=existing,
            updated=updated,
            ready=ready,
            available=available,
            partition=dig(strategy, "rollingUpdate", "partition") or 0,
            on_delete=dig(strategy, "type") == "OnDelete",
            paused=bool(dig(workload, "spec", "paused")),
            surges=_surges(workload),
            between_revisions=status.get("updateRevision") != status.get("currentRevision"),
            update_revision=status.get("updateRevision"),
            recreates_old_pods=workload["kind"] == "StatefulSet" and strategy == {"type": "RollingUpdate"},
            refused=_refusal(workload),
            stalled=_stall(workload),
        )

    @property
    def has_ready_pods(self) -> bool:
        """Whether it serves at full strength, from old pods or new."""
        return self.ready >= self.desired > 0

    @property
    def is_complete(self) -> bool:
        """Whether every pod is new and available, and no old one is left."""
        return self.observed and self.existing == self.updated == self.available == self.desired

    @property
    def replaces_pods(self) -> bool:
        """Whether a change of template restarts anything."""
        return self.desired > self.partition and not self.on_delete and not self.paused

    def has_recovered(self, ready_before: int) -> bool:
        """Whether its strategy has replaced all the pods that it will, and as many work as did before."""
        old_ones_gone = self.existing <= self.desired
        return not self.pending_pods() and old_ones_gone and self.available >= min(ready_before, self.desired)

    def pending_pods(self) -> str:
        """Which of the pods that its strategy will make do not exist yet. Empty if all do."""
        if not self.observed:
            return NOT_OBSERVED
        if self.on_delete:
            return _shortfall(self.existing, self.desired, "created")
        return _shortfall(self.updated, self.desired - self.partition, "updated")

    def pending(self, needed: Callable[[int], int]) -> str:
        """What is left to wait for, if `needed(total)` working pods are enough. Empty if nothing is."""
        if not self.observed:
            return NOT_OBSERVED
        if self.kind == "Deployment":
            return self._pending_deployment(needed)
        not_updated = "" if self.on_delete else self.pending_pods()
        if self.kind == "DaemonSet":
            return not_updated or _shortfall(self.available, needed(self.desired), "available")
        if not self.partition and not self.on_delete:
            not_updated = "rolling out" if self.desired and self.between_revisions else ""
        return not_updated or _shortfall(self.ready, needed(self.desired) if self.desired else 0, "ready")

    def _pending_deployment(self, needed: Callable[[int], int]) -> str:
        if self.stalled and self.stalled.code == DEADLINE_EXCEEDED:
            return DEADLINE_EXCEEDED
        # Status does not say which replicas are available, so every old one is taken to be.
        old = max(0, self.existing - self.updated)
        return self.pending_pods() or _shortfall(max(0, self.available - old), needed(self.updated), "available")


def _surges(workload: Obj) -> bool:
    strategy = dig(workload, "spec", "strategy") or dig(workload, "spec", "updateStrategy")
    return dig(strategy, "rollingUpdate", "maxSurge") not in (None, 0, "0%")


def _refusal(workload: Obj) -> Reason | None:
    condition = condition_of(workload, "ReplicaFailure") or {}
    if condition.get("status") != "True":
        return None
    return Reason("ReplicaFailure", condition.get("message", "pods cannot be created"))


def _stall(workload: Obj) -> Reason | None:
    condition = condition_of(workload, "Progressing") or {}
    if condition.get("status") != "False" and condition.get("reason") != DEADLINE_EXCEEDED:
        return None
    return Reason(condition.get("reason") or DEADLINE_EXCEEDED, condition.get("message", "the rollout has stopped"))


def _shortfall(have: int, want: int, state: str) -> str:
    return f"{have} of {want} {state}" if have < want else ""
