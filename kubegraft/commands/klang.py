import signal
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import IO, Any

import click

from controller.installer.klang import limits
from controller.installer.klang.checks import warnings_for
from controller.installer.klang.host import ObjectOutcome
from controller.installer.klang.parser import parse
from controller.installer.klang.syntax import Problem, Script, ScriptError
from kubegraft.settings import ClusterSettings, Duration, options

_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True)
# How much of a long line is shown on each side of a problem.
_CONTEXT = 80


@click.group("klang")
def command() -> None:
    """Check or run an Installer script."""


@command.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_FILE)
@click.option("--strict", is_flag=True, help="Fail on warnings too, such as a missing semicolon.")
def check(files: tuple[str, ...], strict: bool) -> None:
    """Report errors and likely slips, without running anything or needing a cluster. - is standard input."""
    passed = True
    for file in files:
        script = _parsed(file, with_warnings=True)
        if script and not (strict and script.warnings):
            click.echo(f"{file}: ok")
        else:
            passed = False
    sys.exit(0 if passed else 1)


@command.command()
@click.argument("file", type=_FILE)
@click.option("--dry-run", is_flag=True, help="Make every write a server-side dry run; skip the shell and file writes.")
@click.option("--allow-shell", is_flag=True, help="With --dry-run: run shellScript and write files all the same.")
@click.option("--timeout", type=Duration(), default="1h", show_default=True, help="How long the run may take.")
@options(ClusterSettings)
def run(file: str, dry_run: bool, allow_shell: bool, timeout: timedelta, **cluster: Any) -> None:
    """Run a script against the current context, with your own rights, shell and files."""
    if (script := _parsed(file, with_warnings=False)) is None:
        sys.exit(1)
    # Imported here so that `check` starts without the Kubernetes client.
    from controller.installer.cluster import ApiCluster
    from controller.installer.fetching import Fetcher
    from controller.installer.klang.interpreter import Interpreter
    from controller.installer.machine import DryRunMachine, TrustedMachine
    from controller.runtime.downloads import Downloader, DownloadSettings
    from kube.client import Client

    terminal, budget = _Terminal(file, dry_run), limits.Budget(timeout.total_seconds())
    api: Any = None  # a script without kubectl needs no cluster
    if script.uses_kubectl:
        client = Client.connect(cluster["kubeconfig"], cluster["context"])
        api = ApiCluster(client.dry_run() if dry_run else client, budget)
    surroundings = Fetcher(Downloader(DownloadSettings())), budget, Path.cwd()
    machine = TrustedMachine(*surroundings)
    if dry_run and not allow_shell:
        machine = DryRunMachine(*surroundings, terminal.skipped)
    # The shell has a session of its own, so only unwinding ends it.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    if failure := Interpreter(api, machine, terminal, budget).run(script):
        _complain(f"{file}:{failure.line}: error: {failure.cause}")
        sys.exit(int(failure.exit_code) if failure.exit_code in range(1, 256) else 1)
    if terminal.failed:
        _complain(f"{file}: warning: the script ran to its end, but {terminal.failed} of its objects failed")


class _Terminal:
    """The script's log goes to standard output, and everything else to standard error."""

    def __init__(self, file: str, dry_run: bool) -> None:
        self.failed = 0
        self._file, self._suffix = file, " (server dry run)" if dry_run else ""

    def logged(self, line: int, text: str) -> None:
        click.echo(text)

    def warned(self, line: int, text: str, _in_status: bool) -> None:
        _complain(f"{self._file}:{line}: warning: {text}")

    def stepped(self, name: str) -> None:
        click.echo(f"== {name}", err=True)

    def acted(self, action: ObjectOutcome) -> None:
        self.failed += not action.succeeded
        click.echo(f"{'' if action.succeeded else 'failed: '}{action}{self._suffix}", err=True)

    def skipped(self, what: str) -> None:
        _complain(f"{self._file}: warning: skipped {what} in this dry run; --allow-shell permits it")


def _parsed(file: str, *, with_warnings: bool) -> Script | None:
    source = ""
    try:
        with click.open_file(file, "rb") as stream:
            source = _text(stream)
        script = parse(source)
    except OSError as error:
        raise click.FileError(file, error.strerror) from None
    except ScriptError as error:
        _show(file, source, "error", error.problem)
        return None
    if with_warnings:
        script = replace(script, warnings=tuple(warnings_for(script)))
        for warning in script.warnings:
            _show(file, source, "warning", warning)
    return script


def _text(stream: IO[bytes]) -> str:
    """Held to the same rules as a script that the controller downloads."""
    if len(content := stream.read(limits.SCRIPT_BYTES + 1)) > limits.SCRIPT_BYTES:
        raise ScriptError(1, 1, f"the script is larger than the limit of {limits.spelt(limits.SCRIPT_BYTES)}")
    try:
        return content.decode().removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line, column = content.count(b"\n", 0, error.start) + 1, error.start - content.rfind(b"\n", 0, error.start)
        raise ScriptError(line, column, "this is not UTF-8 text; save the file as UTF-8") from None


def _show(file: str, source: str, level: str, problem: Problem) -> None:
    _complain(f"{file}:{problem.line}:{problem.column}: {level}: {problem.message}")
    if source:
        start = max(0, problem.column - 1 - _CONTEXT)
        line = source.split("\n")[problem.line - 1][start : problem.column + _CONTEXT].rstrip("\r")
        # One column for each character, and nothing that a terminal would act on.
        _complain(f"{problem.line:>5} | {''.join(each if each.isprintable() else ' ' for each in line)}")
        _complain(f"{'':>5} | {'^':>{problem.column - start}}")


def _complain(text: str) -> None:
    click.echo(text, err=True)
