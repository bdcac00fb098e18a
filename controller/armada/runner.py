"""One action at a time for a release, with a backoff after each failure."""

from collections.abc import Callable
from dataclasses import dataclass

from controller.armada.backoff import Backoff
from controller.armada.progress import Action, Progress, RunningAction
from controller.runtime.context import IsCancelled
from controller.runtime.request import Request
from controller.runtime.tasks import Limit, Pool
from crds.armada import ChartData, ChartStatus
from crds.outcome import Outcome, Retrying, Stalled, Waiting

ChartRequest = Request[ChartData, ChartStatus]


@dataclass(frozen=True)
class Runner:
    request: ChartRequest
    progress: Progress
    pool: Pool
    limit: Limit
    wake: Callable[[], None]

    def collect(self) -> Outcome | None:
        """Take in the result of an action that has ended, or give the outcome for one that has not."""
        if not (running := self.progress.running):
            return None
        task, action, backoffs = running.task, running.action, self.progress.backoffs
        if not task.done:
            if task.cancelled():
                return Waiting("Progressing", "stopping an operation that is no longer wanted")
            queued = ": waiting for a free helm process; a higher memory limit allows more" if task.queued else ""
            return self.progressing(running.description + queued)
        self.progress.running = None
        if task.cancelled():
            return None
        if task.failure:
            backoffs[action] = Backoff.after(task.failure, backoffs.get(action))
            self.request.report(Retrying(task.failure.code, task.failure.message))
        else:
            backoffs.pop(action, None)
            self.request.event(action, task.result or "")
            if action is Action.TEST:
                self.request.status.tested = True
        return None

    def backing_off(self, action: Action) -> Outcome | None:
        backoff = self.progress.backoffs.get(action)
        return backoff.outcome if backoff and backoff.remaining else None

    def progressing(self, description: str) -> Outcome:
        """During another try the last failure stays in view, so that Ready does not flap."""
        if backoff := next(reversed(self.progress.backoffs.values()), None):
            return Stalled(backoff.code, backoff.message)
        return Waiting("Progressing", description)

    def start(
        self, action: Action, description: str, work: Callable[[IsCancelled], str], *, lengthy: bool = False
    ) -> Outcome:
        if too_soon := self.backing_off(action):
            return too_soon
        outcome = self.progressing(description)
        if action is not Action.TEST:
            self.begin_revision(outcome)
        task = self.pool.start(self.limit, lambda context: work(context.cancelled), self.wake, lengthy=lengthy)
        self.progress.running = RunningAction(action, description, task)
        return outcome

    def begin_revision(self, outcome: Outcome) -> None:
        """Stored before the release changes, or a crash could leave the next revision counted as tested."""
        self.progress.forget_revision()
        self.request.status.begin_revision()
        self.request.report(outcome)
        self.request.save_status()
