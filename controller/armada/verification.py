"""What follows once the right revision is deployed: the waits, the tests, and from then on the check for drift."""

import time
from functools import partial

import structlog

from controller.armada.actions import Actions
from controller.armada.helm import record
from controller.armada.helm.drift import DriftCheck, Report
from controller.armada.helm.storage import Release
from controller.armada.progress import CHECKING_DRIFT, Action
from controller.armada.runner import Runner
from controller.armada.wait.readiness import enumerated
from controller.armada.wait.waiter import WAIT_FAILED, Waiter
from controller.runtime import parsing
from controller.runtime.context import Context
from controller.runtime.failures import Failure
from crds.outcome import Outcome, Ready, Retrying
from kube.client import Client

log = structlog.get_logger()


class Verification:
    """Made for one pass."""

    def __init__(self, runner: Runner, actions: Actions, operator: Client, release: Release, interval: float) -> None:
        self._runner, self._actions, self._operator = runner, actions, operator
        self._request, self._progress = runner.request, runner.progress
        self._release, self._interval = release, interval

    def outcome(self) -> Outcome:
        # A wait may be for the very object that a repair brings back.
        if self._request.spec.drift.repair:
            self._check_drift()
        if unfinished := self._wait() or self._test():
            return unfinished
        self._check_drift()
        message = f"{self._release.contents.title} is deployed as revision {self._release.newest.number}"
        return Ready(
            "ReconciliationSucceeded", message, recheck=max(0, self._progress.drift_check_due - time.monotonic())
        )

    @property
    def wait_has_timed_out(self) -> bool:
        """Read from status, so that a restarted controller does not start the clock again."""
        status = self._request.status
        ready = status.ready_for(self._request.generation)
        return ready is not None and ready.reason == WAIT_FAILED and not status.condition("WaitForbidden")

    def _wait(self) -> Outcome | None:
        request, status, progress = self._request, self._request.status, self._progress
        if status.wait_completed:
            return None
        if not progress.waiter:
            timed_out = self.wait_has_timed_out
            progress.waiter = Waiter(request.key, request.spec, self._operator, self._runner.wake, timed_out=timed_out)
        outcome = progress.waiter.check(self._actions.client, self._release.contents.objects)
        if isinstance(outcome, Retrying):
            status.set_condition("WaitForbidden", "True", outcome.code, outcome.message, request.generation)
        else:
            status.remove_condition("WaitForbidden")
        status.wait_completed = outcome is None
        return outcome

    def _test(self) -> Outcome | None:
        if self._request.spec.test.enabled and not self._request.status.tested:
            work = partial(self._actions.test, self._release)
            return self._runner.start(Action.TEST, "running the chart's tests", work, lengthy=True)
        self._request.status.tested = True
        return None

    def _check_drift(self) -> None:
        progress, number = self._progress, self._release.newest.number
        if time.monotonic() < progress.drift_check_due:
            return
        try:
            report = progress.background.result(CHECKING_DRIFT, number, self._drift)
        except Failure as failure:
            log.warning("could not check for drift", error=failure.message)
        else:
            self._show(report)
        progress.background.forget(CHECKING_DRIFT)
        progress.drift_check_due = time.monotonic() + self._interval

    def _drift(self, context: Context) -> Report:
        storage, number = self._actions.storage, self._release.newest.number

        def is_current() -> bool:
            return [(each.number, each.status) for each in storage.history()[-1:]] == [(number, "deployed")]

        check = DriftCheck(self._actions.client, self._actions.key, self._actions.data.drift, is_current)
        with context.memory.reserving(parsing.estimate(self._release.contents.size)):
            return check.run(context, storage.read(context, number, record.manifest_of))

    def _show(self, report: Report) -> None:
        since = f"since revision {self._release.newest.number}"
        if report.repaired:
            self._request.event("DriftRepaired", f"put back what had changed {since}: {enumerated(report.repaired)}")
        if report.changed:
            self._runner.warn("Drifted", "ObjectsChanged", f"changed {since}: {enumerated(report.changed)}")
        else:
            self._request.status.remove_condition("Drifted")
