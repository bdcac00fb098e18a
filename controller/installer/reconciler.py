"""The state machine of an Installer: OutOfSync, Downloaded, then Applied or Failed.

Each state is saved before the next step begins, so watchers see them all.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from controller.installer import status, steps
from controller.installer.klang.limits import Budget
from controller.installer.klang.syntax import Script
from controller.installer.listener import INTERVAL_SECONDS, RunListener
from controller.installer.settings import InstallerSettings
from controller.installer.steps import StepResult
from controller.installer.telemetry import Stage, Telemetry
from controller.runtime.context import Context, IsCancelled
from controller.runtime.deployer import Deployers, DeployerSettings
from controller.runtime.downloads import Downloader, DownloadSettings
from controller.runtime.reconciler import GONE, Reconciler
from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from controller.runtime.tasks import Limit, Task
from controller.runtime.term import TermEnded
from crds.installer import INSTALLER, INVALID_SPEC, InstallerSpec, InstallerStatus, Sync, SyncState
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from kube.client import Client
from kube.errors import Conflict, KubeError
from kube.objects import Key, Obj, Reason, is_deleting

InstallerRequest = Request[InstallerSpec, InstallerStatus]

# For downloads and runs together. Both mostly wait.
SCRIPTS = Limit("script", running=8, starting=8)

_NEXT_STEP = Waiting("Advanced", recheck=0)
_UNDER_WAY = Waiting("Progressing", recheck=INTERVAL_SECONDS, keeps_backoff=True)
_SETTLED = Ready("Settled")


@dataclass
class _Step:
    """It is kept until its result is saved, so that a failed write does not run the script again."""

    inputs: tuple[object, ...]
    state: str
    """The one that it leads out of."""
    task: Task[StepResult]
    listener: RunListener | None
    save_attempted: bool = False


class InstallerReconciler(Reconciler[InstallerSpec, InstallerStatus]):
    definition = INSTALLER
    workers = 4

    def __init__(
        self, runtime: Runtime, settings: InstallerSettings, deployer: DeployerSettings, downloads: DownloadSettings
    ) -> None:
        super().__init__(runtime)
        self._settings = settings
        self._deployers, self._downloader = Deployers(runtime, deployer), Downloader(downloads)
        self._steps: dict[Key, _Step] = {}
        runtime.on_stop(self._save_last_results)
        self._telemetry = Telemetry(runtime, settings)

    def reconcile(self, request: InstallerRequest) -> Outcome:
        # A step that is under way comes first, so a `reSync` waits its turn.
        if (step := self._steps.get(request.key)) and (outcome := self._collect(request, step)):
            return outcome
        if request.spec.re_sync or not status.is_about(request.status, request.spec):
            with self._telling_telemetry(request, Stage.START):
                request.patch(status.beginning(request.spec))
            return _NEXT_STEP
        match request.status.sync.status:
            case SyncState.OUT_OF_SYNC:
                return self._start(request, partial(steps.download, self._downloader, request.spec))
            case SyncState.DOWNLOADED:
                return self._run(request)
        request.status.sync.remove_problem(INVALID_SPEC)
        return _SETTLED

    def forget(self, key: Key) -> Outcome:
        # Until its script has stopped, a namesake must not start another.
        if (step := self._steps.get(key)) and step.task.done:
            del self._steps[key]
        return GONE

    def _run(self, request: InstallerRequest) -> Outcome:
        sync, namespace = request.status.sync, request.key.namespace
        trusted = namespace in self._settings.installer_shell_namespaces
        script = steps.prepare(request.spec, sync.data, namespace, trusted=trusted)
        if isinstance(script, Reason):
            self._save(request, steps.finished(status.RunLog(), script))
            return _NEXT_STEP
        client = self._client_for(request, script)
        if isinstance(client, Reason):
            return Stalled(*client)
        if sync.conditions:  # whatever held it up has passed
            self._update(request, partial(status.set_downloaded, script=sync.data), None)
        listener, seconds = RunListener(), self._settings.installer_timeout.total_seconds()

        def run(cancelled: IsCancelled) -> StepResult:
            return steps.run(script, client, self._downloader, Budget(seconds, cancelled), listener, trusted=trusted)

        return self._start(request, run, listener)

    def _client_for(self, request: InstallerRequest, script: Script) -> Client | Reason:
        if script.uses_kubectl:
            return self._deployers.client_for(self.reader(request), request.spec.service_account_name)
        return self.client.impersonating("system:anonymous")  # never used, and never the operator's own

    def _start(
        self, request: InstallerRequest, work: Callable[[IsCancelled], StepResult], listener: RunListener | None = None
    ) -> Outcome:
        key, inputs = request.key, _inputs(request.obj)

        def while_wanted(context: Context) -> StepResult:
            return work(lambda: context.cancelled() or _inputs(self.resources.get(key)) != inputs)

        if not self._is_outdated(request):
            task = self.runtime.tasks.start(SCRIPTS, while_wanted, self.waker(key))
            self._steps[key] = _Step(inputs, request.status.sync.status, task, listener)
        return _UNDER_WAY

    def _collect(self, request: InstallerRequest, step: _Step) -> Outcome | None:
        """The outcome of a step that is still wanted. None once there is room for the next."""
        # The state has moved on if a write arrived although its answer was lost.
        wanted = step.inputs == _inputs(request.obj) and step.state == request.status.sync.status
        if not step.task.done:
            if wanted and step.listener:
                self._show_progress(request, step.listener)
            return _UNDER_WAY

        result, failure, re_sync = step.task.result, step.task.failure, request.spec.re_sync
        # A `reSync` is also the way out when a result cannot be saved, or a download keeps failing.
        if wanted and result and not (re_sync and step.save_attempted):
            step.save_attempted = True
            self._save(request, result)
            del self._steps[request.key]
            return _NEXT_STEP
        del self._steps[request.key]
        return Retrying(failure.code, failure.message) if wanted and failure and not re_sync else None

    def _show_progress(self, request: InstallerRequest, listener: RunListener) -> None:
        with suppress(KubeError):
            if written := listener.publish(self.client, request.key, request.uid):
                self.resources.absorb(written)

    def _save(self, request: InstallerRequest, result: StepResult) -> None:
        if self._update(request, result.update, result.stage) and result.event:
            request.event(*result.event, warning=result.stage is Stage.FAILURE)

    def _update(self, request: InstallerRequest, update: Callable[[Sync], None], stage: Stage | None) -> bool:
        """Write a change to the status, unless that has been removed or the spec changed during this pass."""
        if self._is_outdated(request):
            return False
        before = request.status.sync.model_copy()
        update(request.status.sync)
        try:
            with self._telling_telemetry(request, stage):
                request.save_status()
        except KubeError:
            request.status.sync = before
            raise
        return True

    def _is_outdated(self, request: InstallerRequest) -> bool:
        return _inputs(self.resources.get(request.key)) != _inputs(request.obj)

    @contextmanager
    def _telling_telemetry(self, request: InstallerRequest, stage: Stage | None) -> Iterator[None]:
        try:
            yield
        except KubeError as error:
            if not isinstance(error, Conflict) and not self.loop.failures(request.key):
                self._telemetry.send(request.key.namespace, Stage.INTERRUPT)
            raise
        if stage:
            self._telemetry.send(request.key.namespace, stage)

    def _save_last_results(self) -> None:
        """A run that ended while the workers were stopping would otherwise be repeated by the next leader."""
        with suppress(TermEnded):
            for key, step in list(self._steps.items()):
                if step.task.result and not self.loop.queue.is_taken(key):
                    self.loop.run_once(key)


def _inputs(installer: Obj | None) -> tuple[object, ...]:
    """A step is wanted for as long as these stay the same."""
    if installer is None or is_deleting(installer):
        return ()
    spec = installer.get("spec") or {}
    fields = (spec.get(name) or "" for name in ("url", "sha256", "serviceAccountName"))
    return installer["metadata"]["uid"], bool(installer.get("status")), *fields
