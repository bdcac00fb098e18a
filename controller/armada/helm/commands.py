"""Helm's commands, with the same meaning in Helm 3 and Helm 4."""

import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

from controller.armada.helm.process import Workspace
from controller.armada.helm.values import for_helm, redact
from controller.armada.settings import ArmadaSettings
from controller.runtime.failures import Failure
from crds.armada import Wait
from kube.objects import Key, Obj
from kube.text import shorten

OLDEST = (3, 13)  # the first with --labels
UNINSTALL_SECONDS = 300
MAX_MESSAGE = 2000

_UNSERVED = re.compile(r'no matches for kind \\?"(\w+)')
_FORBIDDEN = re.compile(
    r'User \\?"\S+ cannot \w+ resource \S+ in API group \S+ (in the namespace \S+?"|at the cluster scope)'
)


class Binary:
    def __init__(self, settings: ArmadaSettings) -> None:
        found = shutil.which(settings.helm_binary)
        self.path = str(Path(found).absolute()) if found else settings.helm_binary
        self.history = settings.helm_history
        self._major = 0

    def major(self, workspace: Workspace) -> int:
        if not self._major:
            done = workspace.run([self.path, "version", "--template={{.Version}}"], seconds=60, capture=True)
            version = re.match(r"v?(\d+)\.(\d+)", done.output)
            if not version or not OLDEST <= (int(version[1]), int(version[2])) < (5, 0):
                message = f"{self.path} is not Helm 3.13 or later, or Helm 4; set KUBEGRAFT_HELM_BINARY"
                raise Failure("InitFailed", message)
            self._major = int(version[1])
        return self._major


class Helm:
    """The commands for one release. A failure's message is free of `values`."""

    def __init__(self, binary: Binary, workspace: Workspace, release: Key, values: Obj, wait: Wait) -> None:
        self._binary, self._workspace = binary, workspace
        self._release, self._values, self._wait = release, values, wait
        four = binary.major(workspace) == 4
        self._wait_flag = "--wait=legacy" if four else "--wait"
        self._applying = [
            f"--history-max={binary.history}",
            # Server-side apply would fail on each field that someone has edited, where Helm 3 overwrites it.
            *(["--server-side=false"] if four else []),
            *([self._wait_flag] if wait.by_helm else []),
        ]

    def deploy(self, chart: Path, labels: Mapping[str, str]) -> None:
        self._upgrade(chart, "--labels=" + ",".join(f"{key}={value}" for key, value in labels.items()))

    def dry_run(self, chart: Path, coming: Callable[[list[str]], bool]) -> None:
        """Fail as `deploy` would for a chart that does not render, unless all it lacks are kinds that are `coming`."""

        def forgive(errors: str) -> bool:
            return bool(kinds := _UNSERVED.findall(errors)) and coming(kinds)

        self._upgrade(chart, "--dry-run=server", forgive)

    def crds(self, chart: Path, kubernetes_version: str) -> str:
        arguments = [str(chart), "--include-crds", "--values=-", f"--kube-version={kubernetes_version}"]
        return self._run("CRDUpdateFailed", "template", *arguments, capture=True)

    def rollback(self, revision: int) -> None:
        self._run("RollbackFailed", "rollback", str(revision), *self._applying)

    def test(self) -> None:
        self._run("TestFailed", "test")

    def uninstall(self, code: str) -> None:
        # Only its debug log says which deletion was refused.
        self._run(code, "uninstall", self._wait_flag, "--debug", step_seconds=UNINSTALL_SECONDS)

    def _upgrade(self, chart: Path, flag: str, forgive: Callable[[str], bool] | None = None) -> None:
        flags = ["--install", "--values=-", "--reset-values", "--disable-openapi-validation", *self._applying, flag]
        self._run("InstallUpgradeFailed", "upgrade", str(chart), *flags, forgive=forgive)

    def _run(
        self,
        code: str,
        verb: str,
        *arguments: str,
        step_seconds: int = 0,
        capture: bool = False,
        forgive: Callable[[str], bool] | None = None,
    ) -> str:
        step, (namespace, name) = step_seconds or self._wait.seconds, self._release
        done = self._workspace.run(
            [self._binary.path, verb, name, *arguments, f"--namespace={namespace}", f"--timeout={step}s"],
            seconds=3 * step + 300,  # --timeout is for each step: hooks before, the wait, hooks after
            stdin=for_helm(self._values) if "--values=-" in arguments else b"",
            capture=capture,
        )
        if not done.ok and not (forgive and forgive(done.errors)):
            raise Failure(code, redacted_message(cause_in(done.errors), self._values))
        return done.output


def cause_in(errors: str) -> str:
    """Helm's own error, without the warnings before it and the stack trace after it."""
    found = re.search(r"(?ms)^Error: (.*?)(?=^helm\.go:\d+:|^level=|\Z)", errors)
    cause = found[1] if found else errors or "helm failed without saying why"
    if (refusal := _FORBIDDEN.search(errors)) and not _FORBIDDEN.search(cause):
        cause = cause.rstrip() + ": " + refusal[0].replace("\\", "")
    return cause


def redacted_message(text: str, values: Obj) -> str:
    # A refused patch is quoted whole, with whatever the templates made of the values.
    text = re.sub(r'Invalid value: ("\{.*\}"|[\w.]*\{.*\})', "Invalid value", redact(text, values))
    return shorten(" ".join(text.split()), MAX_MESSAGE)
