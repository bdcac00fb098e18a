"""The state machine of an Installer: OutOfSync, Downloaded, then Applied or Failed.

Each state is saved before the next step begins, so watchers see them all. The cache may be behind, so
no step is started, cancelled or dropped until the API server has confirmed it.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial

from controller.installer import status
from controller.installer.listener import RunListener
from controller.installer.settings import InstallerSettings
from controller.installer.steps import StepResult, Steps
from controller.installer.telemetry import Stage, Telemetry
from controller.installer.writer import InstallerRequest, StatusWriter
from controller.runtime import memory
from controller.runtime.context import Context
from controller.runtime.deployer import Deployers, DeployerSettings
from controller.runtime.downloads import Downloader, DownloadSettings
from controller.runtime.reconciler import GONE, Reconciler
from controller.runtime.runtime import Runtime
from controller.runtime.tasks import Limit, Task
from controller.runtime.term import TermEnded
from crds.installer import INSTALLER, INVALID_SPEC, InstallerSpec, InstallerStatus, SyncState
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from crds.requests import request_of
from kube.client import Client
from kube.errors import Conflict, KubeError
from kube.objects import Key, Obj, Reason, dig, is_deleting, version_of
from kube.resources import SECRETS

# For downloads and runs together. Both mostly wait.
SCRIPTS = Limit("script", running=8, starting=8)
# Each write stores the whole object again, script and all.
PROGRESS_SECONDS = 1

_QUEUED = Reason("Queued", f"waiting for its turn: {SCRIPTS.running} scripts are being downloaded or run")
_NEXT_STEP = Waiting("Advanced", recheck=0)
_UNDER_WAY = Waiting("Progressing", recheck=PROGRESS_SECONDS, keeps_backoff=True)
_CATCHING_UP = Waiting("Progressing", recheck=0.2, keeps_backoff=True)
_SETTLED = Ready("Settled")


@dataclass
class _Step:
    """It is kept until its result is saved, so that a failed write does not run the script again."""

    inputs: tuple[object, ...]
    """It is wanted for as long as these stay the same."""
    credentials: tuple[object, ...]
    """If it fails, it is worth another try as soon as these change."""
    task: Task[StepResult]
    listener: RunListener | None
    save_attempted: bool = False
    shown_at: float = field(default_factory=time.monotonic)

    @property
    def progress(self) -> Reason | None:
        if self.task.queued:
            return _QUEUED
        if self.task.memory.waiting:
            return Reason("WaitingForMemory", memory.WAITING)
        text = self.listener.progress if self.listener else status.DOWNLOADING
        return Reason("Progressing", text) if text else None


class InstallerReconciler(Reconciler[InstallerSpec, InstallerStatus]):
    definition = INSTALLER
    workers = 4

    def __init__(
        self, runtime: Runtime, settings: InstallerSettings, deployer: DeployerSettings, downloads: DownloadSettings
    ) -> None:
        super().__init__(runtime)
        self._deployers, self._secrets = Deployers(runtime, deployer), runtime.references(SECRETS)
        self._work = Steps(settings, Downloader(downloads), self.client.impersonating("system:anonymous"))
        self._writer = StatusWriter()
        self._steps: dict[Key, _Step] = {}
        runtime.on_stop(self._save_last_results)
        self._telemetry = Telemetry(runtime, settings)

    def reconcile(self, request: InstallerRequest) -> Outcome:
        sync, step = request.status.sync, self._steps.get(request.key)
        sync.remove_problem(INVALID_SPEC)
        if step and not step.task.done and step.inputs == _inputs(request.obj):
            self._show_progress(request, step)  # a `reSync` waits its turn
            return _UNDER_WAY
        begins = status.is_superseded(request.status, request.obj)
        if not (step or begins or sync.status in (SyncState.OUT_OF_SYNC, SyncState.DOWNLOADED)):
            return _SETTLED
        if not self._is_live(request):
            return _CATCHING_UP
        if step and (outcome := self._collect(request, step)):
            return outcome
        if begins:
            status.begin(request.status, request.spec, request_of(request.obj))
            with self._telling_telemetry(request, Stage.START):
                self._writer.write(request, clear_re_sync=True)
            return _NEXT_STEP
        match sync.status:
            case SyncState.OUT_OF_SYNC:
                return self._download(request)
            case SyncState.DOWNLOADED:
                return self._run(request)
        return _SETTLED

    def invalid(self, request: InstallerRequest, problem: str) -> Outcome:
        if step := self._steps.get(request.key):
            if not self._is_live(request):
                return _CATCHING_UP
            self._drop(request.key, step)
        if not request.status.has_taken(requested := request_of(request.obj)):
            status.begin_when_valid(request.status, requested, problem)
        return super().invalid(request, problem)

    def forget(self, key: Key) -> Outcome:
        self._writer.forget(key)
        if step := self._steps.get(key):
            if _inputs(self.client.find(INSTALLER.resource, key)) == step.inputs:
                return _CATCHING_UP
            self._drop(key, step)
        return GONE

    def publish(self, request: InstallerRequest, outcome: Outcome) -> None:
        if isinstance(outcome, Waiting):  # the steps do their own writing
            return
        # A passing fault is no part of a finished run's result, from which nothing would remove it.
        result_stands = request.status.sync.is_finished and not status.is_superseded(request.status, request.obj)
        if isinstance(outcome, Ready) or (result_stands and outcome.code != "InvalidSpec"):
            self._writer.write(request)
            return
        request.report(outcome)
        self._writer.write(request, outcome.code)
        if request.status.is_news(outcome, request.old_status):
            request.event(outcome.code, outcome.message, warning=True)

    def _download(self, request: InstallerRequest) -> Outcome:
        work = partial(self._work.download, request.spec, request.key.namespace, self._deployer(request))
        return self._start(request, work)

    def _run(self, request: InstallerRequest) -> Outcome:
        listener, source = RunListener(), request.status.sync.data
        work = partial(self._work.run, request.spec, request.key.namespace, source, self._deployer(request), listener)
        return self._start(request, work, listener)

    def _start(
        self, request: InstallerRequest, work: Callable[[Context], StepResult], listener: RunListener | None = None
    ) -> Outcome:
        credentials = self._credentials(request)
        task = self.runtime.tasks.start(SCRIPTS, work, self.waker(request.key))
        self._steps[request.key] = _Step(_inputs(request.obj), credentials, task, listener)
        return _UNDER_WAY

    def _collect(self, request: InstallerRequest, step: _Step) -> Outcome | None:
        """The outcome of a step that has ended or is no longer wanted. None once there is room for the next."""
        if step.inputs != _inputs(request.obj):
            return None if self._drop(request.key, step) else _UNDER_WAY
        result, failure = step.task.result, step.task.failure
        # Asking again is also the way out when a result cannot be saved, or a download keeps failing.
        asked_again = status.is_superseded(request.status, request.obj)
        if result and not (asked_again and step.save_attempted):
            step.save_attempted = True
            self._save(request, result)
            del self._steps[request.key]
            return _NEXT_STEP
        if not failure or asked_again or step.credentials != self._credentials(request):
            del self._steps[request.key]
            return None
        if failure.code == "ServiceAccountMissing" and isinstance(missing := self._deployer(request), Reason):
            return Stalled(*missing)  # the step stays, so that the script is not parsed again on every pass
        del self._steps[request.key]
        return None if failure.code == "ServiceAccountMissing" else Retrying(failure.code, failure.message)

    def _drop(self, key: Key, step: _Step) -> bool:
        """Returns whether it has gone. Until its script has stopped, no other may start under that name."""
        step.task.cancel()
        if done := step.task.done:
            del self._steps[key]
        return done

    def _is_live(self, request: InstallerRequest) -> bool:
        live = self.client.find(INSTALLER.resource, request.key)
        if live and version_of(live) == version_of(request.obj):
            return True
        if live:
            self.resources.absorb(live)
        return False

    def _deployer(self, request: InstallerRequest) -> Client | Reason:
        return self._deployers.client_for(self.reader(request), request.spec.service_account_name)

    def _credentials(self, request: InstallerRequest) -> tuple[object, ...]:
        """Asking for these has a change to the Secret wake the Installer."""
        if not request.spec.secret_name:
            return ()
        secret = Key(request.key.namespace, request.spec.secret_name)
        self._secrets.follow(self.reader(request), secret)
        return secret, self._secrets.versions.get(secret), request.spec.credential_hosts

    def _show_progress(self, request: InstallerRequest, step: _Step) -> None:
        if time.monotonic() - step.shown_at < PROGRESS_SECONDS:
            return
        step.shown_at, sync, progress = time.monotonic(), request.status.sync, step.progress
        # Why a download failed stays in sight while it is tried again.
        if sync.status == SyncState.OUT_OF_SYNC and sync.conditions:
            progress = None
        if progress:
            status.set_progress(sync, progress.message)
        with suppress(KubeError):
            self._writer.write(request, progress.code if progress else "")

    def _save(self, request: InstallerRequest, result: StepResult) -> None:
        result.update(request.status.sync)
        failed = result.stage is Stage.FAILURE
        with self._telling_telemetry(request, result.stage):
            self._writer.write(request, result.event.code if failed and result.event else "")
        if result.event:
            request.event(*result.event, warning=failed)

    @contextmanager
    def _telling_telemetry(self, request: InstallerRequest, stage: Stage) -> Iterator[None]:
        try:
            yield
        except KubeError as error:
            if not isinstance(error, Conflict) and not self.loop.failures(request.key):
                self._telemetry.send(request.key.namespace, Stage.INTERRUPT)
            raise
        self._telemetry.send(request.key.namespace, stage)

    def _save_last_results(self) -> None:
        """A run that ended while the workers were stopping would otherwise be repeated by the next leader."""
        with suppress(TermEnded):
            for _ in range(2):  # the first pass may only bring the cache up to date
                for key, step in list(self._steps.items()):
                    if step.task.result and not self.loop.queue.is_taken(key):
                        self.loop.run_once(key)


def _inputs(installer: Obj | None) -> tuple[object, ...]:
    """With the state, which has moved on if a write arrived although its answer was lost."""
    if installer is None or is_deleting(installer):
        return ()
    spec = installer.get("spec") or {}
    fields = (spec.get(name) or "" for name in ("url", "sha256", "serviceAccountName"))
    return installer["metadata"]["uid"], dig(installer, "status", "sync", "status"), *fields
