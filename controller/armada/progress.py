"""What is kept between the passes over one resource. Losing it costs a download and a wait's clock, no more."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from enum import StrEnum

from controller.armada.backoff import Backoff
from controller.armada.helm.storage import Release
from controller.armada.source.fetch import Supply
from controller.armada.wait.waiter import Waiter
from controller.runtime.tasks import Task


class Action(StrEnum):
    """The value is the reason of the Event for its success."""

    DEPLOY = "Deployed"
    ROLL_BACK = "RollbackSucceeded"
    TEST = "Tested"
    UNINSTALL = "Uninstalled"


@dataclass(frozen=True)
class Running:
    action: Action
    description: str
    task: Task[str]


@dataclass
class Memory:
    intent: Hashable = None
    """What was being aimed at; when it changes, efforts towards the old aim are dropped."""
    origin: Hashable = None
    """The same for `supply`."""
    supply: Supply | None = None
    release: Release | None = None
    running: Running | None = None
    backoffs: dict[Action, Backoff] = field(default_factory=dict)
    waiter: Waiter | None = None
    drift_due: float = 0

    def aim(self, intent: Hashable) -> None:
        if intent != self.intent:
            self.intent = intent
            self.backoffs.clear()
            self.start_over()
            self._call_off()

    def start_over(self) -> None:
        """Forget the progress made with a revision."""
        if self.waiter:
            self.waiter.close()
        self.waiter, self.drift_due = None, 0

    def rest(self) -> None:
        """Stop watching and fetching. A helm that is running is left to finish, but one that is queued never starts."""
        self.start_over()
        if self.running and self.running.task.queued:
            self._call_off()
        if self.supply:
            self.supply.close()
        self.supply = self.origin = None

    def _call_off(self) -> None:
        # An uninstall has to be finished whatever comes next.
        if self.running and self.running.action is not Action.UNINSTALL:
            self.running.task.cancel()
