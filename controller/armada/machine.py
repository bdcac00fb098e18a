"""One step from the state that a release is in towards the one that is wanted."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import structlog

from controller.armada import status
from controller.armada.actions import Actions
from controller.armada.digests import digest
from controller.armada.helm.commands import redacted_message
from controller.armada.helm.drift import drifted
from controller.armada.helm.storage import REVISION, Release
from controller.armada.progress import Action, Memory
from controller.armada.runner import Runner
from controller.armada.source.fetch import Fetched, Supply
from controller.armada.state import Desired, ReleaseState, last_good, marked_for_rollback, state_of
from controller.armada.status import Chart
from controller.armada.wait.dependencies import Find, held_back
from controller.armada.wait.readiness import enumerated
from controller.armada.wait.waiter import OVERDUE, Waiter
from controller.runtime.tasks import Failure, Task
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from crds.urls import redacted
from kube.client import Client
from kube.errors import Forbidden, KubeError

log = structlog.get_logger()


@dataclass(frozen=True, kw_only=True)
class Convergence:
    request: Chart
    memory: Memory
    supply: Supply
    runner: Runner
    actions: Actions
    values_digest: str
    fetch: Callable[[], Task[Fetched]]
    find_chart: Find
    operator: Client
    interval: float

    def advance(self) -> Outcome:
        failed_fetch = self.supply.collect()
        self.supply.refresh(self.fetch)
        outcome = self._act(self.memory.release, self._wanted(), failed_fetch)
        soonest = min(self.supply.next_fetch, self.interval if outcome.recheck is None else outcome.recheck)
        return replace(outcome, recheck=soonest)

    def _wanted(self) -> Desired:
        data = self.request.spec
        source = data.source
        return Desired(
            generation=self.request.generation,
            source=digest([source.location, source.sha256.lower()]),
            values=self.values_digest,
            chart=self.supply.chart,
            timeout=data.wait.seconds,
            source_was_deployed=self._was_ready
            and self.request.status.get("lastAttemptedChartSource") == source.location,
        )

    @property
    def _was_ready(self) -> bool:
        return status.ready_condition(self.request).get("status") == "True"

    def _act(self, release: Release | None, wanted: Desired, failed_fetch: Failure | None) -> Outcome:
        state = state_of(release, wanted, time.time())
        if release is None or state in (ReleaseState.ABSENT, ReleaseState.OUTDATED):
            return self._deploy(release, wanted, failed_fetch)
        match state:
            case ReleaseState.BUSY:
                message = (
                    f"revision {release.newest.number} is {release.status} in someone else's helm; "
                    f"it is taken over after {wanted.timeout} s without progress"
                )
                left = release.newest.touched + wanted.timeout - time.time()
                return Waiting("Progressing", message, recheck=max(left, 0) + 0.1)
            case ReleaseState.ABANDONED:
                return self._unlock(release)
            case ReleaseState.HALF_REMOVED:
                work = partial(self.actions.uninstall, "DeleteHelmStatusFailed")
                return self.runner.start(Action.UNINSTALL, "finishing an interrupted uninstall", work)
            case ReleaseState.TO_ROLL_BACK:
                good = last_good(release)
                assert good
                work = partial(self.actions.roll_back, good.number)
                return self.runner.start(Action.ROLL_BACK, f"rolling back to revision {good.number}", work)
            case ReleaseState.ROLLED_BACK:
                return self._rolled_back(release)
            case ReleaseState.UNCLAIMED:
                return self._claim(release, wanted) or self._verify(release, failed_fetch)
            case _:
                return self._verify(release, failed_fetch)

    def _deploy(self, release: Release | None, wanted: Desired, failed_fetch: Failure | None) -> Outcome:
        if paused := self.runner.pause(Action.DEPLOY):
            return paused
        # Each try fetches anew, so a chart that was mended in place is picked up.
        self.supply.refresh(self.fetch, need_archive=True)
        if not self.supply.archive or not wanted.chart:
            return self._without_chart(failed_fetch)
        status.remark(self.request, "SourceUnavailable")
        if held := held_back(self.request.obj, self.find_chart):
            return held
        archive, self.supply.archive = self.supply.archive, None
        verb = "upgrading to" if release and release.status != "uninstalled" else "installing"
        work = partial(self.actions.deploy, archive, wanted, release)
        lengthy = self.request.spec.wait.by_helm
        description = f"{verb} {wanted.chart.title}" + (", with Helm's own wait" if lengthy else "")
        return self.runner.start(Action.DEPLOY, description, work, lengthy=lengthy)

    def _without_chart(self, failed_fetch: Failure | None) -> Outcome:
        if failed_fetch:
            status.report(self.request, Retrying(failed_fetch.code, failed_fetch.message))
        if self.supply.backoff:
            return self.supply.backoff.outcome
        return self.runner.progress(f"fetching {redacted(self.request.spec.source.location)}")

    def _unlock(self, release: Release) -> Outcome:
        message = f"revision {release.newest.number} was left {release.status} by a helm that has ended"
        try:
            self.actions.storage.note(release.newest, {}, fail_as=f"Unlocked by kubegraft: {message}")
        except Forbidden as error:
            return Retrying("UpdateHelmStatusFailed", f"{message}, and cannot be unlocked: {error}")
        self.request.event("Unlocked", message, warning=True)
        return replace(self.runner.progress(message), recheck=0)

    def _rolled_back(self, release: Release) -> Outcome:
        self.supply.drop_archive()
        self.memory.backoffs.clear()
        failed = marked_for_rollback(release)
        assert failed
        cause = self.actions.storage.record(failed.number)["info"].get("description", "")
        return Stalled(
            "RolledBack",
            f"revision {failed.number} failed and was rolled back; change the chart, the values or data to try again: "
            + redacted_message(cause, self.actions.values),
        )

    def _claim(self, release: Release, wanted: Desired) -> Outcome | None:
        newest = release.newest
        if REVISION in newest.labels and not newest.ours:  # made by hand since we last waited and tested
            self.runner.leave_revision(Waiting("Progressing", f"adopting revision {newest.number}"))
        try:
            self.actions.storage.note(newest, wanted.labels(newest.number))
        except Forbidden as error:
            return Retrying("UpdateHelmStatusFailed", f"cannot label revision {newest.number}: {error}")
        if not newest.ours:
            self.request.event("Adopted", f"revision {newest.number} already has this chart and these values")
        return None

    def _verify(self, release: Release, failed_fetch: Failure | None) -> Outcome:
        request, supply, data = self.request, self.supply, self.request.spec
        supply.drop_archive()
        self.memory.backoffs = {action: each for action, each in self.memory.backoffs.items() if action is Action.TEST}
        # The same URL may hold another chart by now. Only an outage excuses a new generation from looking.
        overdue = status.ready_condition(request).get("message", "").startswith(OVERDUE)
        looked = supply.chart or request.status.get("waitCompleted") or overdue
        if not looked and not (supply.backoff and supply.outage):
            return self._without_chart(failed_fetch)
        if supply.chart or supply.backoff:
            status.remark(
                request, "SourceUnavailable", "ArtifactFailed", supply.backoff.message if supply.backoff else ""
            )
        if supply.chart:
            request.status["lastAttemptedChartSource"] = redacted(data.source.location)
        if not request.status.get("waitCompleted"):
            if not self.memory.waiter:
                self.memory.waiter = Waiter(request.key, data, self.operator, self.runner.wake, overdue=overdue)
            if waiting := self.memory.waiter.look(self.actions.client, release.contents.workloads):
                return waiting
            request.status["waitCompleted"] = True
        if data.test.enabled and not request.status.get("tested"):
            return self.runner.start(Action.TEST, "running the chart's tests", self.actions.test, lengthy=True)
        request.status["tested"] = True
        self._report_drift(release)
        message = f"{release.contents.title} is deployed as revision {release.newest.number}"
        return Ready("ReconciliationSucceeded", message, recheck=max(0, self.memory.drift_due - time.monotonic()))

    def _report_drift(self, release: Release) -> None:
        if time.monotonic() < self.memory.drift_due:
            return
        self.memory.drift_due = time.monotonic() + self.interval
        stopping = self.actions.term.stopping.is_set
        try:
            manifest = self.actions.storage.record(release.newest.number).get("manifest") or ""
            found = drifted(self.actions.client, self.request.key.namespace, manifest, stopping)
        except KubeError as error:
            log.warning("could not check for drift", error=str(error))
            return
        if not stopping():
            message = f"changed since revision {release.newest.number}: {enumerated(found)}" if found else ""
            status.remark(self.request, "Drifted", "ObjectsChanged", message)
