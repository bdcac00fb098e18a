"""The two steps that take time: downloading a script and running it. Each is a task, which writes no status."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import structlog

from controller.installer import status
from controller.installer.cluster import ApiCluster
from controller.installer.klang import limits
from controller.installer.klang.interpreter import Interpreter
from controller.installer.klang.limits import Abort, Budget
from controller.installer.klang.syntax import Script, ScriptError
from controller.installer.listener import RunListener
from controller.installer.machine import ConfinedMachine, TrustedMachine, fetch
from controller.installer.status import RunLog
from controller.installer.telemetry import Stage
from controller.runtime.context import IsCancelled
from controller.runtime.downloads import Downloader, DownloadError
from controller.runtime.failures import Cancelled, Failure, crash_message
from controller.runtime.term import TermEnded
from crds.installer import InstallerSpec, Sync
from kube.client import Client
from kube.objects import Reason

log = structlog.get_logger()


class StepResult(NamedTuple):
    update: Callable[[Sync], None]
    stage: Stage
    event: Reason | None = None


def download(downloader: Downloader, spec: InstallerSpec, cancelled: IsCancelled) -> StepResult:
    """Raises Failure where another try may help."""
    try:
        script = fetch(downloader, spec.url, limits.SCRIPT_BYTES, cancelled).decode()
    except DownloadError as error:
        if cancelled():
            raise Cancelled from None
        raise Failure("DownloadFailed", str(error)) from None
    except Abort as abort:
        return _refused(Reason("ScriptTooLarge", str(abort)))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        return _refused(Reason("SyntaxError", f"line {line}: the script is not UTF-8 text"))
    if mismatch := _digest_mismatch(spec, script):
        return _refused(mismatch)
    return StepResult(partial(status.set_downloaded, script=script), Stage.IN_PROGRESS)


def prepare(spec: InstallerSpec, source: str, namespace: str, *, trusted: bool) -> Script | Reason:
    """The script, or why none of it may run."""
    from controller.installer.klang.parser import parse  # lark takes memory that most clusters never need

    if mismatch := _digest_mismatch(spec, source):
        return mismatch
    try:
        script = parse(source)
    except ScriptError as error:
        return Reason("SyntaxError", str(error))
    if not trusted and (line := script.first_shell_line):
        return Reason(
            "ShellNotAllowed",
            f"line {line}: shellScript is not allowed in the namespace {namespace}; add that to "
            "kinds.installer.shellNamespaces (KUBEGRAFT_INSTALLER_SHELL_NAMESPACES), then set spec.reSync",
        )
    return script


def run(
    script: Script, client: Client, downloader: Downloader, budget: Budget, listener: RunListener, *, trusted: bool
) -> StepResult:
    with tempfile.TemporaryDirectory(prefix="klang-", ignore_cleanup_errors=True) as folder:
        machine = (TrustedMachine if trusted else ConfinedMachine)(downloader, budget, Path(folder))
        try:
            failure = Interpreter(ApiCluster(client, budget), machine, listener, budget).run(script)
        except (Cancelled, TermEnded):
            raise
        except Exception as error:
            # A retry would repeat whatever the script has done so far, for ever.
            log.exception("run crashed")
            return finished(listener.run, Reason("InternalError", crash_message(error)))
    return finished(listener.run, Reason("RunFailed", str(failure)) if failure else None)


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
