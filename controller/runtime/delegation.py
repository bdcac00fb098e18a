"""Leaving some kinds to another process, such that the two never work on one kind at once.

Each has a Lease of its own, so those alone would not keep them apart while an upgrade moves a kind from one to the
other. The controller therefore writes on its Lease which kinds it has delegated. The delegate renews its term only
while it can read that there, and whoever takes the kinds back first waits for such a term to run out.
"""

import time
from collections.abc import Callable, Collection
from typing import Self

import structlog
from pydantic import ValidationError

from controller.runtime.election import Election
from controller.runtime.term import Term
from crds.model import Model
from kube.client import Client
from kube.objects import Key, Obj, dig
from kube.resources import LEASES

ANNOTATION = "kubegraft/delegation"

log = structlog.get_logger()


class Delegation(Model):
    """The annotation's value. While it is there, in force or not, a delegate may be at work."""

    kinds: list[str]
    lease_transitions: int
    """The Lease's count when this was written. So any new holder ends it, even one that has never heard of it."""
    lease_duration_seconds: int

    @classmethod
    def of(cls, lease: Obj | None) -> Self | None:
        try:
            return cls.model_validate_json(dig(lease, "metadata", "annotations", ANNOTATION) or "")
        except ValidationError:
            return None

    def permits(self, kinds: Collection[str], lease: Obj) -> bool:
        return self.lease_transitions == dig(lease, "spec", "leaseTransitions") and set(kinds) <= set(self.kinds)


class ControllerElection(Election):
    """Once this is won, no delegate is at work on any kind but the `delegated` ones."""

    def __init__(
        self,
        client: Client,
        lease: Key,
        seconds: int,
        delegated: Collection[str] = (),
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        super().__init__(client, lease, seconds, clock)
        self._delegated = sorted(delegated)
        self._reclaiming = False
        self._held_since: float | None = None

    def try_to_acquire(self) -> Term | None:
        term = super().try_to_acquire()
        return None if self._reclaiming else term

    def _annotations(self, lease: Obj, spec: Obj) -> dict[str, str]:
        annotations = super()._annotations(lease, spec)
        earlier = Delegation.of(lease)
        self._reclaiming = earlier is not None and not self._has_run_out(earlier, lease)
        if self._reclaiming:
            return annotations  # so that a successor of ours waits too
        annotations.pop(ANNOTATION, None)
        if self._delegated:
            ours = {"kinds": self._delegated, "leaseTransitions": spec["leaseTransitions"]}
            delegation = Delegation.model_validate(ours | {"leaseDurationSeconds": self._seconds})
            annotations[ANNOTATION] = delegation.model_dump_json(by_alias=True)
        return annotations

    def _has_run_out(self, earlier: Delegation, lease: Obj) -> bool:
        """Whether no term can be left that rests on more than we would delegate ourselves."""
        reclaimed = sorted(set(earlier.kinds) - set(self._delegated))
        if not reclaimed:
            return True
        if dig(lease, "spec", "holderIdentity") != self._identity:
            self._held_since = None
            return False
        if self._held_since is None:
            self._held_since = self._clock()
            log.info("waiting for the delegate to stop", kinds=reclaimed, seconds=earlier.lease_duration_seconds)
        return self._clock() - self._held_since >= earlier.lease_duration_seconds


class DelegateElection(Election):
    """Can be won, and stays won, only while the `delegator` Lease leaves these kinds to us.

    That Lease need not be renewed: a controller that is down takes nothing back.
    """

    def __init__(
        self,
        client: Client,
        lease: Key,
        seconds: int,
        delegator: Key,
        kinds: Collection[str],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        super().__init__(client, lease, seconds, clock)
        self._delegator, self._kinds = delegator, sorted(kinds)
        self._waiting = False

    def _hold(self, lease: Obj | None) -> bool | None:
        theirs = self._client.find(LEASES, self._delegator)
        delegation = Delegation.of(theirs)
        if theirs and delegation and delegation.permits(self._kinds, theirs):
            self._waiting = False
            # The controller waits by its own duration, which may be shorter than ours.
            self._pace(min(self._seconds, delegation.lease_duration_seconds))
            return super()._hold(lease)
        if not self._waiting:
            log.info("waiting for the controller to delegate", kinds=self._kinds, lease=str(self._delegator))
        self._waiting = True
        return False if theirs else None  # one that was deleted is soon written again
