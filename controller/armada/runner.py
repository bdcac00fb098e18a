"""One action at a time for a release, with a backoff after each failure and a limit on those that count."""

from collections.abc import Callable
from dataclasses import dataclass

from controller.armada.backoff import ActionFailed, Backoff
from controller.armada.progress import Action, Progress, RunningAction
from controller.runtime.context import Context
from controller.runtime.failures import Failure
from controller.runtime.memory import WAITING
from controller.runtime.request import Request
from controller.runtime.tasks import Limit, Pool
from crds.armada.spec import ChartData
from crds.armada.status import MAX_TRIES, ChartStatus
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
        task, action = running.task, running.action
        if not task.done:
            if task.cancelled():
                return Waiting("Progressing", "stopping an operation that is no longer wanted")
            return self.progressing(
                running.description + (f": {WAITING}" if task.queued or task.memory.waiting else "")
            )
        self.progress.running = None
        if task.cancelled():
            return None
        if task.failure:
            self.progress.peak_memory = task.memory.peak if task.failure.code == "OutOfMemory" else 0
            self._failed(action, task.failure)
        else:
            self.progress.backoffs.pop(action, None)
            self.request.event(action, task.result or "", warning=action is Action.UNLOCK)
            if action is Action.TEST:
                self.request.status.tested = True
        return None

    def held_back(self, action: Action) -> Outcome | None:
        """The outcome for an action whose next try is not due, or that has had its last."""
        if stalled := self.request.status.condition("Stalled"):
            return Stalled(stalled.reason, self._stopped(stalled.message))
        backoff = self.progress.backoffs.get(action)
        return backoff.outcome if backoff and backoff.remaining else None

    def progressing(self, description: str) -> Outcome:
        """During another try the last failure stays in view, so that Ready does not flap."""
        if backoff := next(reversed(self.progress.backoffs.values()), None):
            return Stalled(backoff.code, backoff.message)
        return Waiting("Progressing", description)

    def start(
        self, action: Action, description: str, work: Callable[[Context], str], *, lengthy: bool = False
    ) -> Outcome:
        if held := self.held_back(action):
            return held
        outcome = self.progressing(description)
        if action is not Action.TEST:
            self.begin_revision(outcome)
        task = self.pool.start(self.limit, work, self.wake, lengthy=lengthy)
        self.progress.running = RunningAction(action, description, task)
        return outcome

    def begin_revision(self, outcome: Outcome) -> None:
        """Stored before the release changes, or a crash could leave the next revision counted as tested."""
        self.progress.forget_revision()
        self.request.status.begin_revision()
        self.request.report(outcome)
        self.request.save_status()

    def warn(self, condition: str, code: str, message: str) -> None:
        """Set a condition that exists only while it holds."""
        if self.request.status.set_condition(condition, "True", code, message, self.request.generation):
            self.request.event(condition, message, warning=True)

    def _failed(self, action: Action, failure: Failure) -> None:
        status, backoffs = self.request.status, self.progress.backoffs
        backoffs[action] = Backoff.after(failure, backoffs.get(action))
        self.request.report(Retrying(failure.code, failure.message))
        if isinstance(failure, ActionFailed) and failure.counts:
            status.count_try(failure.code, failure.message, self.progress.checksum, install=failure.install)
            if status.condition("Stalled"):
                self.request.event("RetriesStopped", self._stopped(failure.message), warning=True)

    def _stopped(self, cause: str) -> str:
        namespace, name = self.request.key
        command = f"kubegraft reconcile armadachart/{name} -n {namespace}"
        return f"stopped after {MAX_TRIES} tries; mend the cause, then change the resource or run `{command}`: {cause}"
