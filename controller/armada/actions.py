"""What can be done to a release. Each action runs as a task, and may be cut off at any point."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from controller.armada.helm import preupgrade
from controller.armada.helm.commands import Binary, Helm
from controller.armada.helm.process import Workspace
from controller.armada.helm.storage import ROLLBACK, UNINSTALL, Release, ReleaseStore
from controller.armada.source.archive import has_crds_for, write_without_templates
from controller.armada.state import Desired
from controller.runtime.context import IsCancelled
from controller.runtime.failures import Failure
from controller.runtime.term import Term
from crds.armada import ChartData
from kube.client import Client
from kube.errors import Forbidden
from kube.objects import Key, Obj


@dataclass(frozen=True)
class Actions:
    """Each returns a sentence for the Event of its success."""

    binary: Binary
    term: Term
    client: Client
    key: Key
    data: ChartData
    values: Obj

    @property
    def storage(self) -> ReleaseStore:
        return ReleaseStore(self.client, self.key)

    def deploy(self, archive: IO[bytes], desired: Desired, release: Release | None, cancelled: IsCancelled) -> str:
        upgrading = release is not None and release.status != "uninstalled"
        number = release.newest.number + 1 if release else 1
        with archive, self._helm(cancelled) as (helm, folder):
            chart = folder / "chart.tgz"
            with chart.open("wb") as copy:
                archive.seek(0)
                shutil.copyfileobj(archive, copy)
            if upgrading:
                self._prepare(helm, archive, chart, cancelled)
                if self.data.upgrade.pre.cleanup:
                    self._uninstall(helm, "DeleteHelmStatusFailed")
                    upgrading, number = False, 1
            try:
                helm.deploy(chart, desired.labels(number))
            except Failure:
                if upgrading and self.data.upgrade.rollback_on_failure:
                    self._mark_for_rollback(number, desired.generation)
                raise
        assert desired.chart
        return f"{'upgraded to' if upgrading else 'installed'} {desired.chart.title} as revision {number}"

    def roll_back(self, revision: int, cancelled: IsCancelled) -> str:
        with self._helm(cancelled) as (helm, _):
            helm.rollback(revision)
        return f"rolled back to revision {revision}"

    def test(self, cancelled: IsCancelled) -> str:
        with self._helm(cancelled) as (helm, _):
            helm.test()
        return "the chart's tests passed"

    def uninstall(self, code: str, cancelled: IsCancelled) -> str:
        with self._helm(cancelled) as (helm, _):
            self._uninstall(helm, code)
        return "uninstalled the release"

    @contextmanager
    def _helm(self, cancelled: IsCancelled) -> Iterator[tuple[Helm, Path]]:
        with Workspace(self.client, self.term, cancelled) as workspace:
            yield Helm(self.binary, workspace, self.key, self.values, self.data.wait), workspace.folder

    def _prepare(self, helm: Helm, archive: IO[bytes], chart: Path, cancelled: IsCancelled) -> None:
        pre = self.data.upgrade.pre
        if pre.delete or pre.update_crd or pre.cleanup:
            # Nothing is destroyed for the sake of a chart that does not even render.
            helm.dry_run(chart, lambda kinds: (pre.update_crd or pre.cleanup) and has_crds_for(archive, kinds))
        preupgrade.delete(self.client, self.data.namespace or self.key.namespace, pre.delete, cancelled)
        if pre.update_crd:
            write_without_templates(archive, bare := chart.with_name("crds.tgz"))
            rendered = helm.crds(bare, self.client.request("GET", "/version")["gitVersion"])
            preupgrade.update_crds(self.client, self.key.namespace, rendered, cancelled)

    def _uninstall(self, helm: Helm, code: str) -> None:
        try:
            if not (history := self.storage.history()):
                return
            # So that an uninstall that is cut off is known to be ours, and need not be waited for.
            self.storage.note(history[-1], {UNINSTALL: str(history[-1].number)})
        except Forbidden as error:
            raise Failure(code, str(error)) from None
        helm.uninstall(code)

    def _mark_for_rollback(self, number: int, generation: int) -> None:
        """Only an upgrade that failed by itself gets here; one that was interrupted is simply tried again."""
        for revision in self.storage.history():
            if revision.number == number and revision.ours and revision.status == "failed":
                self.storage.note(revision, {ROLLBACK: f"{number}.{generation}"})
