"""One action at a time for a release, with a pause after each failure."""

from collections.abc import Callable
from dataclasses import dataclass

from controller.armada import status
from controller.armada.backoff import Backoff
from controller.armada.progress import Action, Memory, Running
from controller.armada.status import Chart
from controller.runtime.tasks import IsCancelled, Limit, Pool
from crds.outcome import Outcome, Retrying, Stalled, Waiting


@dataclass(frozen=True)
class Runner:
    request: Chart
    memory: Memory
    pool: Pool
    limit: Limit
    wake: Callable[[], None]

    def collect(self) -> Outcome | None:
        """Take in the result of an action that has ended, or give the outcome for one that has not."""
        if not (running := self.memory.running):
            return None
        task, action, backoffs = running.task, running.action, self.memory.backoffs
        if not task.done:
            if task.cancelled():
                return Waiting("Progressing", "stopping an operation that is no longer wanted")
            queued = ": waiting for a free helm process; a higher memory limit allows more" if task.queued else ""
            return self.progress(running.description + queued)
        self.memory.running = None
        if task.cancelled():
            return None
        if task.failure:
            backoffs[action] = Backoff.after(task.failure, backoffs.get(action))
            status.report(self.request, Retrying(task.failure.code, task.failure.message))
        else:
            backoffs.pop(action, None)
            self.request.event(action, task.result or "")
            if action is Action.TEST:
                self.request.status["tested"] = True
        return None

    def pause(self, action: Action) -> Outcome | None:
        backoff = self.memory.backoffs.get(action)
        return backoff.outcome if backoff and backoff.remaining else None

    def progress(self, description: str) -> Outcome:
        """During another try the last failure stays in view, so that Ready does not flap."""
        if backoff := next(reversed(self.memory.backoffs.values()), None):
            return Stalled(backoff.code, backoff.message)
        return Waiting("Progressing", description)

    def start(
        self, action: Action, description: str, work: Callable[[IsCancelled], str], *, lengthy: bool = False
    ) -> Outcome:
        if paused := self.pause(action):
            return paused
        outcome = self.progress(description)
        if action is not Action.TEST:
            self.leave_revision(outcome)
        self.memory.running = Running(
            action, description, self.pool.start(self.limit, work, self.wake, lengthy=lengthy)
        )
        return outcome

    def leave_revision(self, outcome: Outcome) -> None:
        """Stored before the release changes, or a crash could leave the next revision counted as tested."""
        self.memory.start_over()
        status.begin_revision(self.request)
        status.report(self.request, outcome)
        self.request.save_status()
