"""The two steps that take time: downloading a script and running it. Each is a task, which writes no status."""

import io
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import structlog

from controller.installer import status
from controller.installer.cluster import ApiCluster
from controller.installer.fetching import Fetcher, InstallerFetcher
from controller.installer.klang import limits
from controller.installer.klang.cpu import CpuLock
from controller.installer.klang.interpreter import Interpreter
from controller.installer.klang.limits import Abort, Budget
from controller.installer.klang.syntax import Script, ScriptError, nodes
from controller.installer.listener import RunListener
from controller.installer.machine import ConfinedMachine, TrustedMachine
from controller.installer.settings import InstallerSettings
from controller.installer.status import RunLog
from controller.installer.telemetry import Stage
from controller.runtime.context import Context
from controller.runtime.downloads import Downloader, DownloadError
from controller.runtime.failures import Cancelled, Failure, crash_message
from controller.runtime.term import TermEnded
from crds.installer import InstallerSpec, Sync
from kube.client import Client
from kube.objects import Reason

# The most that a parsed script takes, by either count.
_CHARACTER_BYTES, _NODE_BYTES = 150, 300

log = structlog.get_logger()


class StepResult(NamedTuple):
    update: Callable[[Sync], None]
    stage: Stage
    event: Reason | None = None


class Steps:
    """A step raises Failure only where it has changed nothing, so that another try is safe."""

    def __init__(self, settings: InstallerSettings, downloader: Downloader, nobody: Client) -> None:
        """`nobody` stands in for the account of a script that needs none."""
        self._settings, self._downloader, self._nobody = settings, downloader, nobody
        self._cpu = CpuLock()

    def download(self, spec: InstallerSpec, namespace: str, deployer: Client | Reason, context: Context) -> StepResult:
        fetcher, body = self._fetcher(spec, namespace, deployer), io.BytesIO()
        try:
            fetcher.save(spec.url, body, limits.SCRIPT_BYTES, context.cancelled)
            script = body.getvalue().decode()
        except DownloadError as error:
            if context.cancelled():
                raise Cancelled from None
            raise Failure("DownloadFailed", fetcher.explain(spec.url, error)) from None
        except Abort as abort:
            return _refused(Reason("ScriptTooLarge", str(abort)))
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            return _refused(Reason("SyntaxError", f"line {line}: the script is not UTF-8 text"))
        if mismatch := _digest_mismatch(spec, script):
            return _refused(mismatch)
        return StepResult(partial(status.set_downloaded, script=script), Stage.IN_PROGRESS)

    def run(
        self,
        spec: InstallerSpec,
        namespace: str,
        source: str,
        deployer: Client | Reason,
        listener: RunListener,
        context: Context,
    ) -> StepResult:
        trusted = namespace in self._settings.installer_shell_namespaces
        budget = Budget(self._settings.installer_timeout.total_seconds(), context, cpu=self._cpu)
        script = _digest_mismatch(spec, source) or _parsed(source, budget)
        if isinstance(script, Reason):
            return finished(RunLog(), script)
        if not trusted and (line := script.first_shell_line):
            return finished(RunLog(), _shell_not_allowed(line, namespace))
        cluster = ApiCluster(_needed(deployer) if script.uses_kubectl else self._nobody, budget)
        fetcher = self._fetcher(spec, namespace, deployer) if script.uses_download else Fetcher(self._downloader)

        with tempfile.TemporaryDirectory(prefix="klang-", ignore_cleanup_errors=True) as folder:
            machine = (TrustedMachine if trusted else ConfinedMachine)(fetcher, budget, Path(folder))
            listener.begin()
            try:
                failure = Interpreter(cluster, machine, listener, budget).run(script)
            except (Cancelled, TermEnded):
                raise
            except Exception as error:
                # A retry would repeat whatever the script has done so far, for ever.
                log.exception("run crashed")
                return finished(listener.run, Reason("InternalError", crash_message(error)))
        return finished(listener.run, Reason(failure.reason, str(failure)) if failure else None)

    def _fetcher(self, spec: InstallerSpec, namespace: str, deployer: Client | Reason) -> Fetcher:
        reader = _needed(deployer) if spec.secret_name else self._nobody
        return InstallerFetcher.of(self._downloader, spec, namespace, reader)


def _needed(deployer: Client | Reason) -> Client:
    if isinstance(deployer, Reason):
        raise Failure(*deployer)
    return deployer


def _parsed(source: str, budget: Budget) -> Script | Reason:
    from controller.installer.klang.parser import parse  # lark takes memory that most clusters never need

    most = len(source) * _CHARACTER_BYTES
    with budget.memory.scope():
        budget.memory.borrow(most)
        try:
            with budget.cpu.turn():
                script = parse(source)
                count = len(script.warnings) + sum(1 for _ in nodes(script.body))
        except ScriptError as error:
            return Reason("SyntaxError", str(error))
    budget.memory.keep(min(most, count * _NODE_BYTES + 4 * len(source)))
    return script


def _shell_not_allowed(line: int, namespace: str) -> Reason:
    return Reason(
        "ShellNotAllowed",
        f"line {line}: shellScript is not allowed in the namespace {namespace}; add that to "
        "kinds.installer.shellNamespaces (KUBEGRAFT_INSTALLER_SHELL_NAMESPACES), then set spec.reSync",
    )


def finished(run: RunLog, failure: Reason | None) -> StepResult:
    update = partial(status.set_finished, run=run, failure=failure.message if failure else "")
    if failure:
        return StepResult(update, Stage.FAILURE, failure)
    return StepResult(update, Stage.SUCCESS, Reason("Applied", run.summary()))


def _refused(reason: Reason) -> StepResult:
    return StepResult(partial(status.set_refused, cause=reason.message), Stage.FAILURE, reason)


def _digest_mismatch(spec: InstallerSpec, script: str) -> Reason | None:
    if spec.sha256 and (actual := status.digest(script)) != spec.sha256.lower():
        return Reason("DigestMismatch", f"the script's SHA-256 is {actual}, which is not spec.sha256; nothing was run")
    return None
