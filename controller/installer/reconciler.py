"""The state machine. Each pass takes one step and saves it, so watchers see every state."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import structlog

from controller.installer import status
from controller.installer.cluster import ApiCluster
from controller.installer.klang import limits
from controller.installer.klang.interpreter import Interpreter
from controller.installer.klang.limits import Abort, Budget
from controller.installer.klang.syntax import Script, ScriptError
from controller.installer.machine import ConfinedMachine, TrustedMachine, fetch
from controller.installer.progress import Progress
from controller.installer.settings import InstallerSettings
from controller.installer.status import State, Tally
from controller.installer.telemetry import Stage, Telemetry
from controller.runtime.deployer import Deployers, DeployerSettings
from controller.runtime.downloads import Downloader, DownloadError, DownloadSettings
from controller.runtime.reconciler import GONE, Reconciler
from controller.runtime.request import Request
from controller.runtime.runtime import Runtime
from controller.runtime.tasks import Cancelled
from controller.runtime.term import TermEnded
from crds.installer import INSTALLER, InstallerSpec
from crds.outcome import Outcome, Ready, Retrying, Stalled, Waiting
from crds.urls import url_refusal
from kube.client import Client
from kube.errors import Conflict, KubeError
from kube.objects import Key, Obj, Reason, is_deleting

Installer = Request[InstallerSpec]

_ONWARD = Waiting("Advanced", recheck=0)
_SETTLED = Ready("Settled")
_INVALID = "InvalidSpec"

log = structlog.get_logger()


class Ending(NamedTuple):
    """How a run ended. Without a reason, it ran to its end."""

    tally: Tally
    reason: Reason | None = None


class InstallerReconciler(Reconciler[InstallerSpec]):
    definition = INSTALLER
    # A run keeps its worker, mostly waiting, so this is how many scripts can run at once.
    workers = 8

    def __init__(
        self, runtime: Runtime, settings: InstallerSettings, deployer: DeployerSettings, downloads: DownloadSettings
    ) -> None:
        super().__init__(runtime)
        self._settings = settings
        self._deployers, self._downloader = Deployers(runtime, deployer), Downloader(downloads)
        self._telemetry = Telemetry(runtime, settings)
        # Kept until it is saved, so that a failed write does not run the script again.
        self._unsaved: dict[Key, tuple[str, Ending]] = {}

    def reconcile(self, request: Installer) -> Outcome:
        spec = request.spec
        if refusal := (url_refusal(spec.url, ()) if spec.url else "it is empty; set it to the script's address"):
            return Stalled(_INVALID, f"spec.url: {refusal}")
        if spec.re_sync or not status.is_about(request.status, spec):
            return self._begin(request)
        try:
            match status.state_of(request.status):
                case State.OUT_OF_SYNC:
                    return self._download(request)
                case State.DOWNLOADED:
                    return self._run(request)
        except Cancelled:
            return _ONWARD
        request.status = status.relieved(request.status, status.INVALID_SPEC)
        return _SETTLED

    def forget(self, key: Key) -> Outcome:
        self._unsaved.pop(key, None)
        return GONE

    def report(self, request: Installer, outcome: Outcome) -> None:
        if isinstance(outcome, Stalled | Retrying):
            kind = status.INVALID_SPEC if outcome.code == _INVALID else status.SYNC_ERROR
            if status.problems_of(request.status).get(kind) != outcome.message:
                request.event(outcome.code, outcome.message, warning=True)
            draft = request.status if outcome.code == _INVALID else status.relieved(request.status, status.INVALID_SPEC)
            request.status = status.held_up(draft, kind, outcome.message)

    def _begin(self, request: Installer) -> Outcome:
        self._unsaved.pop(request.key, None)
        with self._saving(request, Stage.START):
            request.patch(status.beginning(request.spec))
        return _ONWARD

    def _download(self, request: Installer) -> Outcome:
        cancelled = self._cancellation(request)
        try:
            script = fetch(self._downloader, request.spec.url, limits.SCRIPT_BYTES, cancelled).decode()
        except DownloadError as error:
            return _ONWARD if cancelled() else Retrying("DownloadFailed", str(error))
        except Abort as abort:
            return self._refuse(request, Reason("ScriptTooLarge", str(abort)))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            return self._refuse(request, Reason("SyntaxError", f"line {line}: the script is not UTF-8 text"))
        if mismatch := _pin_mismatch(request.spec, script):
            return self._refuse(request, mismatch)
        self._save(request, status.downloaded(request.status, script), Stage.IN_PROGRESS)
        return _ONWARD

    def _refuse(self, request: Installer, reason: Reason) -> Outcome:
        self._save(request, status.refused(request.status, reason.message), Stage.FAILURE)
        request.event(*reason, warning=True)
        return _SETTLED

    def _run(self, request: Installer) -> Outcome:
        uid = request.obj["metadata"]["uid"]
        owner, ending = self._unsaved.get(request.key, ("", None))
        if ending is None or owner != uid:
            script = self._admitted(request)
            if isinstance(script, Reason):
                ending = Ending(Tally(), script)
            else:
                client = self._client_for(request, script)
                if isinstance(client, Reason):
                    return Stalled(*client)
                ending = self._interpret(request, script, client)
            self._unsaved[request.key] = uid, ending
        tally, reason = ending
        draft = status.finished(request.status, tally, reason.message if reason else "")
        self._save(request, draft, Stage.FAILURE if reason else Stage.SUCCESS)
        del self._unsaved[request.key]
        request.event(*reason or ("Applied", tally.summary()), warning=bool(reason))
        return _SETTLED

    def _admitted(self, request: Installer) -> Script | Reason:
        from controller.installer.klang.parser import parse  # lark takes memory that most clusters never need

        source = request.status["sync"].get("data", "")
        if mismatch := _pin_mismatch(request.spec, source):
            return mismatch
        try:
            script = parse(source)
        except ScriptError as error:
            return Reason("SyntaxError", str(error))
        if not self._is_trusted(request) and (line := script.first_shell_line):
            return Reason(
                "ShellNotAllowed",
                f"line {line}: shellScript is not allowed in the namespace {request.key.namespace}; add that to "
                "kinds.installer.shellNamespaces (KUBEGRAFT_INSTALLER_SHELL_NAMESPACES), then set spec.reSync",
            )
        return script

    def _client_for(self, request: Installer, script: Script) -> Client | Reason:
        if script.uses_kubectl:
            return self._deployers.client_for(self.reader(request), request.spec.service_account_name)
        return self.client.impersonating("system:anonymous")  # never used, and never the operator's own

    def _interpret(self, request: Installer, script: Script, client: Client) -> Ending:
        if status.problems_of(request.status):  # whatever held it up has passed
            self._save(request, status.downloaded(request.status, request.status["sync"].get("data", "")), None)
        budget = Budget(self._settings.installer_timeout.total_seconds(), self._cancellation(request))
        progress, machine = Progress(), TrustedMachine if self._is_trusted(request) else ConfinedMachine
        with (
            tempfile.TemporaryDirectory(prefix="klang-", ignore_cleanup_errors=True) as folder,
            progress.published(self.client, request.obj),
        ):
            files = machine(self._downloader, budget, Path(folder))
            try:
                failure = Interpreter(ApiCluster(client, budget), files, progress, budget).run(script)
            except (Cancelled, TermEnded):
                raise
            except Exception as error:
                # A retry would repeat whatever the script has done so far, for ever.
                log.exception("run crashed")
                cause = f"unexpected {type(error).__name__}; see the controller's log"
                return Ending(progress.tally, Reason("InternalError", cause))
        return Ending(progress.tally, Reason("RunFailed", str(failure)) if failure else None)

    def _is_trusted(self, request: Installer) -> bool:
        return request.key.namespace in self._settings.installer_shell_namespaces

    def _cancellation(self, request: Installer) -> Callable[[], bool]:
        """Tells whether the work under way is still wanted. A `reSync` waits its turn."""
        began = _purpose(request.obj)
        return lambda: self.runtime.term.stopping.is_set() or _purpose(self.resources.get(request.key)) != began

    def _save(self, request: Installer, draft: Obj, stage: Stage | None) -> None:
        # Not the term's ending: work that is finished is worth saving while we still may.
        if _purpose(self.resources.get(request.key)) != _purpose(request.obj):
            raise Cancelled
        with self._saving(request, stage):
            request.status = draft
            request.save_status()

    @contextmanager
    def _saving(self, request: Installer, stage: Stage | None) -> Iterator[None]:
        before = request.status
        try:
            yield
        except KubeError as error:
            request.status = before
            if not isinstance(error, Conflict) and not self.loop.failures(request.key):
                self._telemetry.send(request.key.namespace, Stage.INTERRUPT)
            raise
        if stage:
            self._telemetry.send(request.key.namespace, stage)


def _purpose(installer: Obj | None) -> tuple[object, ...]:
    if installer is None or is_deleting(installer):
        return ()
    spec = installer.get("spec") or {}
    fields = (spec.get(name) or "" for name in ("url", "sha256", "serviceAccountName"))
    return installer["metadata"]["uid"], bool(installer.get("status")), *fields


def _pin_mismatch(spec: InstallerSpec, script: str) -> Reason | None:
    if spec.sha256 and (actual := status.digest(script)) != spec.sha256.lower():
        return Reason("DigestMismatch", f"the script's SHA-256 is {actual}, which is not spec.sha256; nothing was run")
    return None
