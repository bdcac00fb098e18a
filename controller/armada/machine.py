"""The state machine of a release. Each pass takes one step, and `_step_from` is the whole table of them."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import structlog

from controller.armada.actions import Actions
from controller.armada.digests import digest
from controller.armada.helm.commands import redacted_message
from controller.armada.helm.drift import drifted
from controller.armada.helm.storage import REVISION, Release
from controller.armada.progress import Action, Progress
from controller.armada.runner import ChartRequest, Runner
from controller.armada.source.cache import SourceCache
from controller.armada.source.fetch import Fetched
from controller.armada.state import Desired, ReleaseState, last_good, marked_for_rollback, state_of
from controller.armada.wait.dependencies import Find, held_back
from controller.armada.wait.readiness import enumerated
from controller.armada.wait.waiter import WAIT_FAILED, Waiter
from controller.runtime.failures import Failure
from controller.runtime.tasks import Task
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from crds.urls import redacted
from kube.client import Client
from kube.errors import Forbidden, KubeError

log = structlog.get_logger()


@dataclass(kw_only=True)
class StateMachine:
    """Made for one pass, and only while no action is running."""

    request: ChartRequest
    progress: Progress
    source: SourceCache
    runner: Runner
    actions: Actions
    values_digest: str
    start_fetch: Callable[[], Task[Fetched]]
    find_chart: Find
    operator: Client
    """With the controller's own rights, where `actions` has the ServiceAccount's."""
    interval: float
    _failed_fetch: Failure | None = None
    """Of a fetch that has ended since the last pass."""

    def step(self) -> Outcome:
        self._failed_fetch = self.source.collect()
        self.source.refresh(self.start_fetch)
        outcome = self._step_from(self.progress.release, self._desired())
        recheck = self.interval if outcome.recheck is None else outcome.recheck
        return replace(outcome, recheck=min(self.source.next_fetch, recheck))

    def _step_from(self, release: Release | None, desired: Desired) -> Outcome:
        if release is None:
            return self._deploy(None, desired)
        match state_of(release, desired, time.time()):
            case ReleaseState.ABSENT | ReleaseState.OUTDATED:
                return self._deploy(release, desired)
            case ReleaseState.LOCKED:
                return self._wait_for_other_helm(release, desired)
            case ReleaseState.ABANDONED:
                return self._unlock(release)
            case ReleaseState.HALF_UNINSTALLED:
                work = partial(self.actions.uninstall, "DeleteHelmStatusFailed")
                return self.runner.start(Action.UNINSTALL, "finishing an interrupted uninstall", work)
            case ReleaseState.NEEDS_ROLLBACK:
                return self._roll_back(release)
            case ReleaseState.ROLLED_BACK:
                return self._stay_rolled_back(release)
            case ReleaseState.UNMANAGED:
                return self._adopt(release, desired) or self._verify(release)
            case ReleaseState.IN_SYNC:
                return self._verify(release)

    def _desired(self) -> Desired:
        data, status, generation = self.request.spec, self.request.status, self.request.generation
        ready = status.ready_for(generation)
        was_ready = ready is not None and ready.status == "True"
        return Desired(
            generation=generation,
            source=digest([data.source.location, data.source.sha256.lower()]),
            values=self.values_digest,
            chart=self.source.chart,
            timeout=data.wait.seconds,
            source_was_deployed=was_ready and status.last_attempted_chart_source == data.source.location,
        )

    # The steps

    def _deploy(self, release: Release | None, desired: Desired) -> Outcome:
        if too_soon := self.runner.backing_off(Action.DEPLOY):
            return too_soon
        # Each try fetches anew, so a chart that was mended in place is picked up.
        self.source.refresh(self.start_fetch, need_archive=True)
        if not self.source.archive or not desired.chart:
            return self._wait_for_chart()
        self.request.status.remove_condition("SourceUnavailable")
        if held := held_back(self.request.obj, self.find_chart):
            return held
        archive, self.source.archive = self.source.archive, None
        verb = "upgrading to" if release and release.status != "uninstalled" else "installing"
        helm_waits = self.request.spec.wait.by_helm
        description = f"{verb} {desired.chart.title}" + (", with Helm's own wait" if helm_waits else "")
        work = partial(self.actions.deploy, archive, desired, release)
        return self.runner.start(Action.DEPLOY, description, work, lengthy=helm_waits)

    def _wait_for_other_helm(self, release: Release, desired: Desired) -> Outcome:
        message = (
            f"revision {release.newest.number} is {release.status} in someone else's helm; "
            f"it is taken over after {desired.timeout} s without progress"
        )
        left = release.newest.touched + desired.timeout - time.time()
        return Waiting("Progressing", message, recheck=max(left, 0) + 0.1)

    def _unlock(self, release: Release) -> Outcome:
        message = f"revision {release.newest.number} was left {release.status} by a helm that has ended"
        try:
            self.actions.storage.note(release.newest, {}, fail_as=f"Unlocked by kubegraft: {message}")
        except Forbidden as error:
            return Retrying("UpdateHelmStatusFailed", f"{message}, and cannot be unlocked: {error}")
        self.request.event("Unlocked", message, warning=True)
        return replace(self.runner.progressing(message), recheck=0)

    def _roll_back(self, release: Release) -> Outcome:
        good = last_good(release)
        assert good
        work = partial(self.actions.roll_back, good.number)
        return self.runner.start(Action.ROLL_BACK, f"rolling back to revision {good.number}", work)

    def _stay_rolled_back(self, release: Release) -> Outcome:
        self.source.drop_archive()
        self.progress.backoffs.clear()
        failed = marked_for_rollback(release)
        assert failed
        cause = self.actions.storage.record(failed.number)["info"].get("description", "")
        return Stalled(
            "RolledBack",
            f"revision {failed.number} failed and was rolled back; change the chart, the values or data to try again: "
            + redacted_message(cause, self.actions.values),
        )

    def _adopt(self, release: Release, desired: Desired) -> Outcome | None:
        newest = release.newest
        if REVISION in newest.labels and not newest.ours:  # made by hand since we last waited and tested
            self.runner.begin_revision(Waiting("Progressing", f"adopting revision {newest.number}"))
        try:
            self.actions.storage.note(newest, desired.labels(newest.number))
        except Forbidden as error:
            return Retrying("UpdateHelmStatusFailed", f"cannot label revision {newest.number}: {error}")
        if not newest.ours:
            self.request.event("Adopted", f"revision {newest.number} already has this chart and these values")
        return None

    def _verify(self, release: Release) -> Outcome:
        """The right revision is deployed. It is Ready once its waits and tests have passed."""
        self.source.drop_archive()
        for action in (Action.DEPLOY, Action.ROLL_BACK, Action.UNINSTALL):
            self.progress.backoffs.pop(action, None)
        if unfinished := self._check_source() or self._wait(release) or self._test():
            return unfinished
        self._check_drift(release)
        message = f"{release.contents.title} is deployed as revision {release.newest.number}"
        next_check = max(0, self.progress.drift_check_due - time.monotonic())
        return Ready("ReconciliationSucceeded", message, recheck=next_check)

    # The parts of verifying

    def _check_source(self) -> Outcome | None:
        """The same URL may hold another chart by now. Only an outage excuses a new generation from looking."""
        source, status = self.source, self.request.status
        has_looked = source.chart or status.wait_completed or self._wait_has_timed_out()
        if not has_looked and not (source.backoff and source.outage):
            return self._wait_for_chart()
        if source.backoff:
            self._warn("SourceUnavailable", "ArtifactFailed", source.backoff.message)
        elif source.chart:
            status.remove_condition("SourceUnavailable")
        if source.chart:
            status.last_attempted_chart_source = redacted(self.request.spec.source.location)
        return None

    def _wait_for_chart(self) -> Outcome:
        if self._failed_fetch:
            self.request.report(Retrying(self._failed_fetch.code, self._failed_fetch.message))
        if self.source.backoff:
            return self.source.backoff.outcome
        return self.runner.progressing(f"fetching {redacted(self.request.spec.source.location)}")

    def _wait(self, release: Release) -> Outcome | None:
        request, status = self.request, self.request.status
        if status.wait_completed:
            return None
        if not self.progress.waiter:
            timed_out = self._wait_has_timed_out()
            self.progress.waiter = Waiter(
                request.key, request.spec, self.operator, self.runner.wake, timed_out=timed_out
            )
        outcome = self.progress.waiter.check(self.actions.client, release.contents.workloads)
        if isinstance(outcome, Retrying):
            status.set_condition("WaitForbidden", "True", outcome.code, outcome.message, request.generation)
        else:
            status.remove_condition("WaitForbidden")
        status.wait_completed = outcome is None
        return outcome

    def _wait_has_timed_out(self) -> bool:
        """Read from status, so that a restarted controller does not start the clock again."""
        status = self.request.status
        ready = status.ready_for(self.request.generation)
        return ready is not None and ready.reason == WAIT_FAILED and not status.condition("WaitForbidden")

    def _test(self) -> Outcome | None:
        if self.request.spec.test.enabled and not self.request.status.tested:
            return self.runner.start(Action.TEST, "running the chart's tests", self.actions.test, lengthy=True)
        self.request.status.tested = True
        return None

    def _check_drift(self, release: Release) -> None:
        if time.monotonic() < self.progress.drift_check_due:
            return
        self.progress.drift_check_due = time.monotonic() + self.interval
        stopping, number = self.actions.term.stopping.is_set, release.newest.number
        try:
            manifest = self.actions.storage.record(number).get("manifest") or ""
            changed = drifted(self.actions.client, self.request.key.namespace, manifest, stopping)
        except KubeError as error:
            log.warning("could not check for drift", error=str(error))
            return
        if stopping():
            return  # the check was cut short
        if changed:
            self._warn("Drifted", "ObjectsChanged", f"changed since revision {number}: {enumerated(changed)}")
        else:
            self.request.status.remove_condition("Drifted")

    def _warn(self, condition: str, code: str, message: str) -> None:
        """Set a condition that exists only while it holds."""
        if self.request.status.set_condition(condition, "True", code, message, self.request.generation):
            self.request.event(condition, message, warning=True)
