"""The state machine of a release. Each pass takes one step, and `_step_from` is the whole table of them."""

import time
from dataclasses import dataclass, replace
from functools import partial

from controller.armada.actions import Actions
from controller.armada.digests import digest
from controller.armada.helm import record
from controller.armada.helm.storage import REVISION, Release
from controller.armada.progress import Action, Progress
from controller.armada.runner import ChartRequest, Runner
from controller.armada.source.cache import SourceCache, StartFetch
from controller.armada.state import Desired, ReleaseState, last_good, marked_for_rollback, state_of
from controller.armada.verification import Verification
from controller.armada.wait.dependencies import Find, held_back
from controller.runtime.context import Context
from controller.runtime.failures import Failure
from controller.runtime.memory import WAITING
from crds.outcome import Outcome, Retrying, Stalled, Waiting
from crds.urls import redacted
from kube.client import Client
from kube.errors import Forbidden


@dataclass(kw_only=True)
class StateMachine:
    """Made for one pass, and only while no action is running."""

    request: ChartRequest
    progress: Progress
    source: SourceCache
    runner: Runner
    actions: Actions
    values_digest: str
    start_fetch: StartFetch
    find_chart: Find
    operator: Client
    """With the controller's own rights, where `actions` has the ServiceAccount's."""
    interval: float
    _failed_fetch: Failure | None = None
    """Of a fetch that has ended since the last pass."""

    def step(self, release: Release | None) -> Outcome:
        self._failed_fetch = self.source.collect()
        self.source.refresh(self.start_fetch)
        self._notice_new_inputs()
        outcome = self._step_from(release, self._desired())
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
                work = partial(self.actions.uninstall, "DeleteHelmStatusFailed", release)
                return self.runner.start(Action.UNINSTALL, "finishing an interrupted uninstall", work)
            case ReleaseState.NEEDS_ROLLBACK:
                return self._roll_back(release)
            case ReleaseState.ROLLED_BACK:
                return self._stay_rolled_back(release)
            case ReleaseState.BEHIND:
                work = partial(self.actions.catch_up, release)
                return self.runner.start(Action.CATCH_UP, "updating what a failed install has left", work)
            case ReleaseState.UNMANAGED:
                return self._adopt(release, desired) or self._verify(release)
            case ReleaseState.IN_SYNC:
                return self._verify(release)

    def _notice_new_inputs(self) -> None:
        """Another chart or other values get tries of their own."""
        if not self.source.chart:
            return
        self.progress.checksum = digest([self.source.chart.digest, self.values_digest])[:12]
        if self.request.status.last_attempted_values_checksum not in ("", self.progress.checksum):
            self.request.status.reset_tries()
            self.progress.backoffs.clear()

    def _desired(self) -> Desired:
        data, status, generation = self.request.spec, self.request.status, self.request.generation
        ready, source = status.ready_for(generation), data.source
        was_ready = ready is not None and ready.status == "True"
        return Desired(
            occasion=f"{generation}.{digest(status.request)[:8]}" if status.request else str(generation),
            source=digest([source.location, source.sha256.lower(), *filter(None, (source.chart, source.version))]),
            values=self.values_digest,
            chart=self.source.chart,
            timeout=data.wait.seconds,
            source_was_deployed=was_ready and status.last_attempted_chart_source == source.location,
        )

    # The steps

    def _deploy(self, release: Release | None, desired: Desired) -> Outcome:
        if held := self.runner.held_back(Action.DEPLOY):
            return held
        if not desired.chart:
            return self._wait_for_chart()
        if held := held_back(self.request.obj, self.find_chart):
            return held
        if not (archive := self.source.lend_archive(self.start_fetch)):
            return self._wait_for_chart()
        self.request.status.remove_condition("SourceUnavailable")
        verb = "upgrading to" if release and release.is_installed else "installing"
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
        return self.runner.start(Action.UNLOCK, message, partial(self.actions.unlock, release.newest, message))

    def _roll_back(self, release: Release) -> Outcome:
        good = last_good(release)
        assert good
        work = partial(self.actions.roll_back, release, good.number)
        return self.runner.start(Action.ROLL_BACK, f"rolling back to revision {good.number}", work)

    def _stay_rolled_back(self, release: Release) -> Outcome:
        self.source.drop_archive()
        self.progress.backoffs.clear()
        failed = marked_for_rollback(release)
        assert failed

        def read_cause(context: Context) -> str:
            description = self.actions.storage.read(context, failed.number, record.description_of)
            return self.actions.explain(context, description, release.contents)

        cause = self.progress.background.result("reading why it failed", (failed, self.values_digest), read_cause)
        cure = "change the chart, the values or data, or run `kubegraft reconcile`, to try again"
        return Stalled("RolledBack", f"revision {failed.number} failed and was rolled back; {cure}: {cause}")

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
        """The right revision is deployed."""
        self.source.drop_archive()
        self.request.status.reset_tries()
        for action in set(Action) - {Action.TEST}:
            self.progress.backoffs.pop(action, None)
        verification = Verification(self.runner, self.actions, self.operator, release, self.interval)
        return self._check_source(verification) or verification.outcome()

    def _check_source(self, verification: Verification) -> Outcome | None:
        """The same URL may hold another chart by now. Only an outage excuses a new generation from looking."""
        source, status = self.source, self.request.status
        has_looked = source.chart or status.wait_completed or verification.wait_has_timed_out
        if not has_looked and not (source.backoff and source.outage):
            return self._wait_for_chart()
        if source.backoff:
            self.runner.warn("SourceUnavailable", "ArtifactFailed", source.backoff.message)
        elif source.chart:
            status.remove_condition("SourceUnavailable")
        if source.chart:
            status.last_attempted_chart_source = redacted(self.request.spec.source.location)
            status.chart_version = source.version
        return None

    def _wait_for_chart(self) -> Outcome:
        if self._failed_fetch:
            self.request.report(Retrying(self._failed_fetch.code, self._failed_fetch.message))
        if self.source.backoff:
            return self.source.backoff.outcome
        waiting = f": {WAITING}" if self.source.waits_for_memory else ""
        return self.runner.progressing(f"fetching {redacted(self.request.spec.source.location)}{waiting}")
