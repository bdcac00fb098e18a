"""What is kept between the passes over one ArmadaChart. Losing it costs a download and a wait's clock, no more."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import StrEnum

from controller.armada.background import Background
from controller.armada.backoff import Backoff
from controller.armada.helm.record import Contents
from controller.armada.source.cache import SourceCache
from controller.armada.wait.waiter import Waiter
from controller.runtime.tasks import Task
from crds.armada.status import OutsideObject

CHECKING_DRIFT = "checking for drift"


class Action(StrEnum):
    """The value is the reason of the Event for its success."""

    DEPLOY = "Deployed"
    ROLL_BACK = "RollbackSucceeded"
    TEST = "Tested"
    UNINSTALL = "Uninstalled"
    CATCH_UP = "CaughtUp"
    UNLOCK = "Unlocked"


@dataclass(frozen=True)
class RunningAction:
    action: Action
    description: str
    task: Task[str]


@dataclass
class Progress:
    background: Background
    goal: Hashable = None
    """Identifies the desired state that the rest is about."""
    source_key: Hashable = None
    """The same for `source`."""
    source: SourceCache | None = None
    checksum: str = ""
    """Of the chart and the values, once both are known."""
    running: RunningAction | None = None
    backoffs: dict[Action, Backoff] = field(default_factory=dict)
    waiter: Waiter | None = None
    drift_check_due: float = 0
    peak_memory: int = 0
    """What the latest action needed, if that failed for lack of it."""
    outside: list[OutsideObject] = field(default_factory=list)
    """As in status, where upstream's CRD prunes them."""
    outside_is_of: Contents | None = None

    def set_goal(self, goal: Hashable) -> None:
        """Work towards any other goal is dropped."""
        if goal != self.goal:
            self.goal = goal
            self.backoffs.clear()
            self.forget_revision()
            self._cancel_action()

    def source_for(self, key: Hashable, interval: float, *, pinned: bool) -> SourceCache:
        if self.source is None or self.source_key != key:
            self._close_source()
            self.source_key, self.source = key, SourceCache(interval, pinned=pinned)
        return self.source

    def forget_revision(self) -> None:
        """The next revision is waited for, and checked for drift, from the start."""
        if self.waiter:
            self.waiter.close()
        self.waiter, self.drift_check_due = None, 0
        self.background.forget(CHECKING_DRIFT)

    def suspend(self) -> None:
        """Stop watching and fetching. A helm that is running is left to finish, but one that is queued never starts."""
        self.forget_revision()
        if self.running and self.running.task.is_held_back:
            self._cancel_action()
        self._close_source()

    def start_afresh(self) -> None:
        """For a request to reconcile, once no action is running."""
        self.running = None
        self.backoffs.clear()
        self.suspend()

    def _close_source(self) -> None:
        if self.source:
            self.source.close()
        self.source = self.source_key = None

    def _cancel_action(self) -> None:
        # An uninstall has to be finished whatever comes next.
        if self.running and self.running.action is not Action.UNINSTALL:
            self.running.task.cancel()
