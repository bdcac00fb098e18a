"""Helm's commands, with the same meaning in Helm 3 and Helm 4."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from controller.armada.helm.errors import HelmError
from controller.armada.helm.process import Workspace
from controller.armada.settings import ArmadaSettings
from controller.runtime.failures import Failure
from crds.armada.spec import ChartData
from kube.objects import Key

OLDEST = (3, 13)  # the first with --labels
UNINSTALL_SECONDS = 300
DEPLOY_FAILED = "InstallUpgradeFailed"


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


class Package(NamedTuple):
    """What is to be deployed."""

    chart: Path
    values: bytes


class Helm:
    """The commands for one release. Each raises HelmError when it fails."""

    def __init__(self, binary: Binary, workspace: Workspace, release: Key, data: ChartData) -> None:
        self._binary, self._workspace, self._release, self._data = binary, workspace, release, data
        self.folder, self.history_limit = workspace.folder, binary.history
        four = binary.major(workspace) == 4
        self._wait_flag = "--wait=legacy" if four else "--wait"
        self._history = f"--history-max={binary.history}"
        self._applying = [
            # Server-side apply would fail on each field that someone has edited, where Helm 3 overwrites it.
            *(["--server-side=false"] if four else []),
            *([self._wait_flag] if data.wait.by_helm else []),
        ]

    def deploy(self, package: Package, labels: Mapping[str, str], *, install: bool) -> None:
        self._deploy(package, "--labels=" + ",".join(f"{key}={value}" for key, value in labels.items()), install)

    def dry_run(self, package: Package, *, install: bool) -> None:
        self._deploy(package, "--dry-run=server", install)

    def render_install(self, package: Package) -> str:
        """The record that an install would store, as JSON."""
        return self._deploy(package, "--dry-run=server", install=True, capture=True)

    def crds(self, package: Package, kubernetes_version: str, code: str) -> str:
        """Of a chart without templates."""
        arguments = [str(package.chart), "--include-crds", "--values=-", f"--kube-version={kubernetes_version}"]
        return self._run(code, "template", *arguments, stdin=package.values, capture=True)

    def rollback(self, revision: int) -> None:
        self._run("RollbackFailed", "rollback", str(revision), self._history, *self._applying)

    def test(self) -> None:
        self._run("TestFailed", "test")

    def uninstall(self, code: str) -> None:
        # Only its debug log says which deletion was refused.
        self._run(code, "uninstall", self._wait_flag, "--debug", step_seconds=UNINSTALL_SECONDS)

    def _deploy(self, package: Package, flag: str, install: bool, *, capture: bool = False) -> str:
        flags = [str(package.chart), "--values=-", "--disable-openapi-validation", *self._applying, flag]
        if not install:
            return self._run(DEPLOY_FAILED, "upgrade", *flags, "--reset-values", self._history, stdin=package.values)
        # --replace takes over what a failed install has left, and refuses a release that is deployed.
        flags += [
            "--replace",
            *(["--skip-crds"] if self._data.skip_crds else []),
            *(["--output=json"] if capture else []),
        ]
        return self._run(DEPLOY_FAILED, "install", *flags, stdin=package.values, capture=capture)

    def _run(
        self, code: str, verb: str, *arguments: str, stdin: bytes = b"", step_seconds: int = 0, capture: bool = False
    ) -> str:
        step, (namespace, name) = step_seconds or self._data.wait.seconds, self._release
        done = self._workspace.run(
            [self._binary.path, verb, name, *arguments, f"--namespace={namespace}", f"--timeout={step}s"],
            seconds=3 * step + 300,  # --timeout is for each step: hooks before, the wait, hooks after
            stdin=stdin,
            capture=capture,
        )
        if not done.ok:
            raise HelmError(code, done.errors)
        return done.output
